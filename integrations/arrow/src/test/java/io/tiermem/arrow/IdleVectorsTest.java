package io.tiermem.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.Allocator;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.NullVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ViewVarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.StructVector;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(OS.LINUX)
class IdleVectorsTest {
    private static final int ROWS_IN_3_MIB = 3 << 17;

    private TieredMemory memory;
    private Allocator allocator;
    private BufferAllocator root;

    @BeforeEach
    void open(@TempDir Path scratch) {
        memory = TierMem.builder().dram("16MiB").scratch(scratch).nvme("64MiB").build();
        allocator = memory.allocator("arrow");
        root = ArrowAllocators.create(allocator);
    }

    @AfterEach
    void nothingIsLeft() {
        try (var _ = memory) {
            root.close();
            allocator.close();
        }
    }

    private VectorSchemaRoot numbers(long first) {
        var vector = new BigIntVector("numbers", root);
        vector.allocateNew(ROWS_IN_3_MIB);
        IntStream.range(0, ROWS_IN_3_MIB).forEach(row -> vector.set(row, first + row));
        vector.setValueCount(ROWS_IN_3_MIB);
        return VectorSchemaRoot.of(vector);
    }

    private static void assertNumbers(VectorSchemaRoot table, long first) {
        var vector = (BigIntVector) table.getVector(0);
        assertThat(table.getRowCount()).isEqualTo(ROWS_IN_3_MIB);
        assertThat(IntStream.range(0, ROWS_IN_3_MIB).filter(row -> vector.get(row) != first + row))
                .isEmpty();
    }

    @Test
    void tablesLargerThanMemorySpillAndComeBack() {
        List<VectorSchemaRoot> tables = new ArrayList<>();
        List<IdleVectors> idle = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            tables.add(numbers(1000L * i));
            idle.add(IdleVectors.putAside(memory, allocator, tables.getLast()));
        }
        assertThat(root.getAllocatedMemory()).isZero();
        assertThat(memory.stats().bytesWritten(Tier.NVME)).isGreaterThan(16 << 20);
        for (int i = 0; i < 12; i++) {
            try (var table = tables.get(i);
                    var rows = idle.get(i)) {
                rows.loadInto(table);
                assertNumbers(table, 1000L * i);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 500})
    void nullsStringsViewsAndListsSurvive(int rows) {
        try (var words = new VarCharVector("words", root);
                var views = new ViewVarCharVector("views", root);
                var lists = ListVector.empty("lists", root)) {
            var writer = lists.getWriter();
            for (int row = 0; row < rows; row += 2) {
                words.setSafe(row, ("word " + row).getBytes(UTF_8));
                views.setSafe(row, ("too long to lie in its view " + row).getBytes(UTF_8));
                writer.setPosition(row);
                writer.startList();
                writer.writeInt(row);
                writer.endList();
            }
            var table = VectorSchemaRoot.of(words, views, lists);
            table.setRowCount(rows);
            String before = table.contentToTSVString();
            try (var idle = IdleVectors.putAside(memory, allocator, table)) {
                for (int round = 0; round < 2; round++) {
                    assertThat(root.getAllocatedMemory()).isZero();
                    idle.loadInto(table);
                    assertThat(table.contentToTSVString()).isEqualTo(before);
                    table.clear();
                }
            }
        }
    }

    private void assertComesBack(VectorSchemaRoot table) {
        String before = table.contentToTSVString();
        try (var idle = IdleVectors.putAside(memory, allocator, table)) {
            idle.loadInto(table);
        }
        assertThat(table.contentToTSVString()).isEqualTo(before);
    }

    @Test
    void aFirstColumnOfTheNullTypeComesBack() {
        try (var table = VectorSchemaRoot.of(new NullVector("nothing"), new BigIntVector("numbers", root))) {
            ((BigIntVector) table.getVector(1)).setSafe(0, 42);
            table.setRowCount(2);
            assertComesBack(table);
        }
    }

    @Test
    void childrenThatAWriterAddedAfterTheTableWasMadeComeBack() {
        var points = StructVector.empty("points", root);
        try (var table = VectorSchemaRoot.of(points)) {
            var writer = points.getWriter();
            writer.start();
            writer.integer("x").writeInt(42);
            writer.end();
            table.setRowCount(1);
            assertComesBack(table);
        }
    }

    @Test
    void eachColumnComesBackToItsOwnAllocator() {
        try (var tiny = root.newChildAllocator("tiny", 0, 1024);
                var flags = new BitVector("flags", tiny);
                var numbers = new BigIntVector("numbers", root)) {
            flags.allocateNew(1000);
            numbers.setSafe(999, 42);
            var table = VectorSchemaRoot.of(flags, numbers);
            table.setRowCount(1000);
            assertComesBack(table);
        }
    }

    @Test
    void aTableThatIsPutAsideLeavesAllMemoryToLeases() {
        try (var words = new VarCharVector("words", root);
                var wholeBudget = memory.allocate(16 << 20)) {
            words.setSafe(0, "kept".getBytes(UTF_8));
            words.setValueCount(1);
            var table = VectorSchemaRoot.of(words);
            try (var idle = IdleVectors.putAside(memory, allocator, table)) {
                memory.lease(wholeBudget).close();
                idle.loadInto(table);
            }
            assertThat(words.getObject(0)).hasToString("kept");
        }
    }

    @Test
    void aRefusalLosesNothing() {
        try (var table = numbers(7)) {
            try (var _ = memory.allocate(62 << 20)) {
                assertThatThrownBy(() -> IdleVectors.putAside(memory, allocator, table))
                        .isInstanceOf(TierMemException.class);
            }
            assertNumbers(table, 7);
            try (var idle = IdleVectors.putAside(memory, allocator, table)) {
                try (ArrowBuf _ = root.buffer(12 << 20)) {
                    assertThatThrownBy(() -> idle.loadInto(table)).isInstanceOf(OutOfMemoryException.class);
                }
                idle.loadInto(table);
                assertNumbers(table, 7);
            }
        }
    }

    @Test
    void misuseIsNamed() {
        try (var table = numbers(0);
                var other = VectorSchemaRoot.of(new VarCharVector("words", root))) {
            var idle = IdleVectors.putAside(memory, allocator, table);
            assertThatThrownBy(() -> idle.loadInto(other)).hasMessageContaining("their schema");
            idle.close();
            assertThatThrownBy(() -> idle.loadInto(table)).isInstanceOf(IllegalStateException.class);
            other.getVector(0).setValueCount(3);
            assertThatThrownBy(() -> IdleVectors.putAside(memory, allocator, other))
                    .hasMessageContaining("setRowCount");
        }
    }
}
