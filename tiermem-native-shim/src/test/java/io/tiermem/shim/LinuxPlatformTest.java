package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Settings;
import io.tiermem.api.spi.Space;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class LinuxPlatformTest {
    @TempDir
    Path folder;

    @Test
    void anotherSystemIsToldThatItNeedsLinux() {
        assertThatThrownBy(() -> Abi.of("Mac OS X", "aarch64"))
                .hasMessageContainingAll("need Linux", "EmulatedMachine");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void withoutDirectIoReadsStillWork() throws Exception {
        var fallbacks = new Fallbacks(true);
        try (var platform = LinuxPlatform.open(Settings.DRAM_ONLY, fallbacks, false);
                FileSpace space = platform.map(Files.write(folder.resolve("f"), new byte[] {4, 5, 6}))) {
            space.read(0, platform.dram().frame(0));
            assertThat(platform.dram().frame(0).asSlice(0, 4).toArray(JAVA_BYTE))
                    .containsExactly(4, 5, 6, 0);
            assertThat(fallbacks.lacks(MappedFile.DIRECT_IO)).isTrue();
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void framesAndFilesStayOutOfCoreDumpsHoweverOftenTheyAreMapped() throws Exception {
        try (var platform = LinuxPlatform.open(Settings.DRAM_ONLY);
                Space writable = platform.reserve(PAGE_SIZE);
                FileSpace file = platform.map(Files.write(folder.resolve("f"), new byte[1]))) {
            assertThat(Kernel.flags(platform.dram().frame(0))).contains(" dd");
            for (Space space : List.of(writable, writable, file, file)) {
                space.install(0, platform.dram(), 0);
                assertThat(Kernel.flags(space.view(0, 1, Arena.global()))).contains(" dd");
                space.vacate(0);
            }
            assertThat(Kernel.flags(file.view(0, 1, Arena.global()))).contains(" dd");
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aWritablePageIsAFrameOrClosedButNeverAHole() {
        try (var platform = LinuxPlatform.open(Settings.DRAM_ONLY);
                Space space = platform.reserve(8L << 40)) {
            long last = space.byteSize() / PAGE_SIZE - 1;
            MemorySegment view = space.view(last * PAGE_SIZE, PAGE_SIZE, Arena.global());
            assertThat(Kernel.mapping(view)).contains(" ---p ");
            MemorySegment frame = platform.dram().frame(3);
            space.install(last, platform.dram(), 3);
            view.set(JAVA_BYTE, 9, (byte) 5);
            assertThat(frame.get(JAVA_BYTE, 9)).isEqualTo((byte) 5);

            var closed = new SharedFrames(4, new Fallbacks(true));
            closed.close();
            assertThatThrownBy(() -> space.install(last, closed, 0)).hasMessageContaining("Cannot map a page");
            assertThat(Kernel.mapping(view)).contains(" ---p ");
            assertThatThrownBy(() -> platform.reserve(Long.MAX_VALUE)).hasMessageContaining("Cannot reserve");
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aTierThatIsMissingIsAnErrorAndAPlainFileIsNeverOverwritten() throws Exception {
        Path file = Files.writeString(folder.resolve("dax0.0"), "keep");
        assertThatThrownBy(() -> LinuxPlatform.open(new Settings(true, -1, file, List.of())))
                .hasMessageStartingWith("Cannot use " + file);
        assertThat(file).hasContent("keep");
        assertThatThrownBy(() -> LinuxPlatform.open(new Settings(true, 9999, null, List.of())))
                .hasMessageContaining("no memory on node 9999");
        assertThatThrownBy(() -> LinuxPlatform.open(new Settings(true, 1, file, List.of())))
                .hasMessageContaining("name one of them");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void theHostCheckMeasuresAndLeavesNoFile() {
        List<HostCheck.Finding> findings = HostCheck.run(folder, 9999, null);
        assertThat(findings).extracting(HostCheck.Finding::name).contains("CXL", "scratch");
        assertThat(findings)
                .filteredOn(finding -> finding.bytesPerSecond() > 0)
                .extracting(HostCheck.Finding::name)
                .containsExactly("DRAM", "NVMe");
        assertThat(folder).isEmptyDirectory();
    }
}
