package io.tiermem.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class ArrowAllocatorsTest {
    private static final long MIB = 1 << 20;

    private TieredMemory memory;
    private Allocator allocator;
    private BufferAllocator root;

    @BeforeEach
    void open(@TempDir Path scratch) {
        // A refusal that waited for this timeout would fail the test.
        memory = TierMem.builder()
                .dram("16MiB")
                .scratch(scratch)
                .timeout(Duration.ofHours(1))
                .build();
        allocator = memory.allocator("arrow");
        root = ArrowAllocators.create(allocator);
    }

    @AfterEach
    void nothingIsLeft() {
        try (var _ = memory) {
            root.close();
            assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
            allocator.close();
        }
    }

    @Test
    void vectorsGrowAndSurviveAStream() throws IOException {
        var bytes = new ByteArrayOutputStream();
        try (var ids = new BigIntVector("ids", root);
                var words = new VarCharVector("words", root);
                var table = VectorSchemaRoot.of(ids, words);
                var writer = new ArrowStreamWriter(table, null, bytes)) {
            for (int i = 0; i < 100_000; i += 2) {
                ids.setSafe(i, 7L * i);
                words.setSafe(i, ("word " + i).getBytes(UTF_8));
            }
            table.setRowCount(100_000);
            assertThat(allocator.allocatedBytes()).isPositive().isEqualTo(root.getAllocatedMemory());
            assertThat(memory.stats().pinned(Tier.DRAM)).isGreaterThanOrEqualTo(root.getAllocatedMemory());
            writer.writeBatch();
        }
        try (var reader = new ArrowStreamReader(new ByteArrayInputStream(bytes.toByteArray()), root)) {
            assertThat(reader.loadNextBatch()).isTrue();
            var table = reader.getVectorSchemaRoot();
            for (int i = 0; i < 100_000; i += 2) {
                assertThat(table.getVector("ids").getObject(i)).isEqualTo(7L * i);
                assertThat(table.getVector("words").getObject(i)).hasToString("word " + i);
                assertThat(table.getVector("ids").isNull(i + 1)).isTrue();
            }
        }
    }

    @Test
    void aTransferOutlivesTheChildThatAllocated() {
        try (var to = root.newChildAllocator("to", 0, MIB);
                var target = new BigIntVector("target", to)) {
            try (var from = root.newChildAllocator("from", 0, MIB);
                    var source = new BigIntVector("source", from)) {
                source.setSafe(0, 42);
                source.setValueCount(1);
                long address = source.getDataBufferAddress();
                source.makeTransferPair(target).transfer();
                assertThat(target.getDataBufferAddress()).isEqualTo(address);
                assertThatThrownBy(() -> from.buffer(2 * MIB)).isInstanceOf(OutOfMemoryException.class);
            }
            assertThat(target.get(0)).isEqualTo(42);
            assertThat(to.getAllocatedMemory()).isPositive().isEqualTo(allocator.allocatedBytes());
        }
    }

    @Test
    void aFullBudgetIsArrowsOutOfMemory() {
        List<ArrowBuf> held = new ArrayList<>();
        assertThatThrownBy(() -> {
                    for (int i = 0; i <= 16; i++) {
                        held.add(root.buffer(MIB));
                    }
                })
                .isInstanceOf(OutOfMemoryException.class)
                .hasCauseInstanceOf(TierMemException.class);
        assertThat(held).hasSizeGreaterThanOrEqualTo(14);
        assertThatThrownBy(() -> root.buffer(Long.MAX_VALUE / 2)).isInstanceOf(OutOfMemoryException.class);
        assertThat(root.getAllocatedMemory()).isEqualTo(held.size() * MIB);
        held.forEach(ArrowBuf::close);
        root.buffer(14 * MIB).close();
    }

    @Test
    void aBufferStaysWhileOtherMemorySpills() {
        try (ArrowBuf buffer = root.buffer(3 * MIB);
                Region other = memory.allocate(48 * MIB)) {
            buffer.setLong(3 * MIB - 8, 42);
            for (long offset = 0; offset < other.byteSize(); offset += 2 * MIB) {
                try (Lease lease = memory.lease(other.slice(offset, 2 * MIB).forWrite())) {
                    lease.segment().fill((byte) 1);
                }
            }
            assertThat(memory.stats().bytesWritten(Tier.NVME)).isPositive();
            assertThat(buffer.getLong(3 * MIB - 8)).isEqualTo(42);
        }
    }

    @Test
    void smallBuffersAreAlignedAndShareAPage() {
        List<ArrowBuf> held = new ArrayList<>();
        for (int size = 0; size < 1000; size++) {
            held.add(root.buffer(size));
        }
        assertThat(held).allMatch(buffer -> buffer.memoryAddress() % 64 == 0);
        assertThat(memory.stats().pinned(Tier.DRAM)).isEqualTo(TieredMemory.PAGE_SIZE);
        held.forEach(ArrowBuf::close);
    }

    @Test
    void bothAllocatorsReportALeak() {
        Allocator leaky = memory.allocator("leaky");
        BufferAllocator arrow = ArrowAllocators.create(leaky);
        ArrowBuf buffer = arrow.buffer(4096);
        buffer.setLong(0, 42);
        assertThatThrownBy(arrow::close)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("4096");
        assertThat(buffer.getLong(0)).isEqualTo(42);
        assertThatThrownBy(leaky::close)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("1 buffer");
    }

    @Test
    void aTierThatCannotHoldBuffersIsRefusedAtOnce() {
        assertThatThrownBy(() -> ArrowAllocators.create(allocator, Tier.NVME)).isInstanceOf(TierMemException.class);
    }
}
