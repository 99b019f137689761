package io.tiermem.arrow;

import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Side;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.compression.NoCompressionCodec;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * The values of some vectors, put aside in memory that may spill. Arrow checks no address, so the values move out of the
 * vectors, which are empty meanwhile.
 *
 * {@snippet :
 * try (IdleVectors idle = IdleVectors.putAside(memory, allocator, table)) {
 *     // The table pins nothing here.
 *     idle.loadInto(table);
 * }
 * }
 */
@SuppressWarnings("exports") // Its users require Arrow's vectors themselves, and others need not have them.
public final class IdleVectors implements AutoCloseable {
    /** Long buffers are copied in parts, so that little is pinned beside the vectors. */
    private static final long PART = TieredMemory.PAGE_SIZE;

    private final Side memory;
    private final Schema schema;
    private final int rows;
    private final List<ArrowFieldNode> nodes;
    private final List<Long> variadicCounts;
    private final List<Region> buffers = new ArrayList<>();

    /** For each of the buffers, the index of its column. */
    private final List<Integer> columns = new ArrayList<>();

    private boolean closed;

    private IdleVectors(Side memory, VectorSchemaRoot table, ArrowRecordBatch batch) {
        this.memory = memory;
        schema = table.getSchema();
        rows = batch.getLength();
        nodes = batch.getNodes();
        variadicCounts = batch.getVariadicBufferCounts();
        for (int column = 0; column < table.getFieldVectors().size(); column++) {
            columns.addAll(Collections.nCopies(countBuffers(table.getVector(column)), column));
        }
    }

    private static int countBuffers(FieldVector vector) {
        return vector.getFieldBuffers().size()
                + vector.getChildrenFromFields().stream()
                        .mapToInt(IdleVectors::countBuffers)
                        .sum();
    }

    /**
     * Moves a table's rows to buffers of an allocator, and clears the table. For a single vector, pass {@code
     * VectorSchemaRoot.of(vector)}. If it throws, the table is unchanged.
     *
     * @param memory the runtime or tenant that made the allocator
     * @throws IllegalArgumentException if a vector's value count is not the table's row count
     * @throws TierMemException if there is no room for the buffers
     */
    public static IdleVectors putAside(Side memory, Allocator allocator, VectorSchemaRoot table) {
        for (FieldVector vector : table.getFieldVectors()) {
            if (vector.getValueCount() != table.getRowCount()) {
                throw new IllegalArgumentException(
                        "The vector %s has %d values and its table has %d rows; call setRowCount first"
                                .formatted(vector.getName(), vector.getValueCount(), table.getRowCount()));
            }
        }
        IdleVectors idle;
        try (ArrowRecordBatch batch = new VectorUnloader(table).getRecordBatch()) {
            idle = new IdleVectors(memory, table, batch);
            idle.store(allocator, batch.getBuffers());
        }
        table.clear();
        return idle;
    }

    private void store(Allocator allocator, List<ArrowBuf> sources) {
        try {
            for (ArrowBuf source : sources) {
                // Arrow counts one offset for a vector that has no buffers yet.
                buffers.add(allocator.allocate(Math.min(source.readableBytes(), source.capacity())));
                inParts(buffers.getLast().forOverwrite(), source, source.readerIndex(), MemorySegment::copyFrom);
            }
        } catch (RuntimeException | Error e) {
            close();
            throw e;
        }
    }

    /**
     * Copies the rows into a table of the same schema, replacing what it holds. They also stay here until this closes, so
     * a table that is only read can be cleared and loaded again. If it throws, nothing is lost.
     *
     * @throws IllegalArgumentException if the table's schema is another
     * @throws IllegalStateException if this is closed
     * @throws OutOfMemoryException if a column's allocator cannot hold its values
     */
    public void loadInto(VectorSchemaRoot table) {
        if (closed) {
            throw new IllegalStateException(
                    "The idle vectors are closed, and their rows are freed; load them before that");
        } else if (!table.getSchema().equals(schema)) {
            throw new IllegalArgumentException("The rows are of " + schema + " and the table is of " + table.getSchema()
                    + "; load them into a table of their schema");
        }
        List<ArrowBuf> loaded = new ArrayList<>();
        try {
            for (Region buffer : buffers) {
                BufferAllocator arrow =
                        table.getVector(columns.get(loaded.size())).getAllocator();
                loaded.add(arrow.buffer(buffer.byteSize()).writerIndex(buffer.byteSize()));
                inParts(buffer, loaded.getLast(), 0, (ours, theirs) -> theirs.copyFrom(ours));
            }
            try (var batch = new ArrowRecordBatch(
                    rows, nodes, loaded, NoCompressionCodec.DEFAULT_BODY_COMPRESSION, variadicCounts, true)) {
                new VectorLoader(table).load(batch);
            }
        } finally {
            loaded.forEach(ArrowBuf::close);
        }
    }

    /** Hands over each part of a range, with the same part of an Arrow buffer from an index on. */
    private void inParts(Range range, ArrowBuf arrow, long index, BiConsumer<MemorySegment, MemorySegment> copy) {
        for (long offset = 0; offset < range.byteSize(); offset += PART) {
            int length = (int) Math.min(PART, range.byteSize() - offset);
            try (Lease lease = memory.lease(range.slice(offset, length)).confine()) {
                copy.accept(lease.segment(), MemorySegment.ofBuffer(arrow.nioBuffer(index + offset, length)));
            }
        }
    }

    /** Frees the rows that it holds. Closing twice does nothing. */
    @Override
    public void close() {
        closed = true;
        buffers.forEach(Region::close);
    }
}
