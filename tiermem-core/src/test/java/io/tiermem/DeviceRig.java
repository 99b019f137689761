package io.tiermem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Machine;
import io.tiermem.core.page.PageRange;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.internal.Emulator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** An emulated GPU with small pages, and a mapped file whose bytes a kernel checks. */
final class DeviceRig implements AutoCloseable {
    static final long PAGE = 4096;
    static final Duration TIMEOUT = Duration.ofSeconds(2);

    final EmulatedMachine machine = Emulator.builder(PAGE).build();
    final TestFiles file;
    final TieredMemory memory;
    final Device gpu;
    final Region weights;
    private final AtomicLong mappingCalls = new AtomicLong();
    private final AtomicLong uploads = new AtomicLong();

    DeviceRig(Path folder, long fileBytes, long hbmPages, long dramPages) {
        file = new TestFiles(folder, fileBytes);
        memory = TierMem.builder()
                .backend(counted())
                .hbm(hbmPages * PAGE)
                .dram(dramPages * PAGE)
                .timeout(TIMEOUT)
                .build();
        gpu = memory.devices().getFirst();
        weights = memory.map(file.path);
    }

    /** Wraps the machine to count its calls, which also fails any call that is made under a lock. */
    private Faults counted() {
        var faults = new Faults((Machine) machine);
        faults.wrapDevices();
        for (String call : List.of("install", "vacate", "installRun", "vacateRun", "upload")) {
            faults.before(call, (target, _) -> {
                if (target instanceof DeviceSpace) {
                    (call.equals("upload") ? uploads : mappingCalls).incrementAndGet();
                }
                return null;
            });
        }
        return faults;
    }

    long mappingCalls() {
        return mappingCalls.get();
    }

    long uploads() {
        return uploads.get();
    }

    /** Has a kernel compare what a lease gives with the file. */
    void check(Lease lease, List<Range> ranges) {
        for (int i = 0; i < ranges.size(); i++) {
            var range = (PageRange) ranges.get(i);
            long address = lease.address(i);
            if (range.byteSize() > 0) {
                machine.run(
                        0,
                        Duration.ofNanos(1000),
                        device -> file.assertHolds(device.read(address, range.byteSize()), range.offset));
            }
        }
    }

    void changeFile() throws IOException {
        Files.write(file.path, new byte[1], StandardOpenOption.APPEND);
    }

    static void assertFails(Reason reason, ThrowingCallable call) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        TierMemException.class, e -> assertThat(e.reason()).isEqualTo(reason));
    }

    @Override
    public void close() {
        memory.close();
    }
}
