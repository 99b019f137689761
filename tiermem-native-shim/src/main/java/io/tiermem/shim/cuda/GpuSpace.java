package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** A reserved range of device addresses. It holds the context, so its pages outlast the runtime until it closes. */
final class GpuSpace implements DeviceSpace {
    private final Gpu gpu;
    private final Context context;
    private final long length;
    private final Mappings mappings;
    private final AtomicBoolean closed = new AtomicBoolean();
    private final long base;

    GpuSpace(Gpu gpu, long byteSize) {
        this.gpu = gpu;
        context = gpu.context;
        mappings = new Mappings(gpu);
        length = Math.max(1, Math.ceilDiv(byteSize, PAGE_SIZE)) * PAGE_SIZE;
        base = gpu.group.get(() -> {
            long address = context.with(() -> context.get(Call.ADDRESS_RESERVE, length, PAGE_SIZE, 0, 0));
            context.retain();
            return address;
        });
    }

    @Override
    public long address() {
        return base;
    }

    private long of(long page) {
        return base + page * PAGE_SIZE;
    }

    @Override
    public void install(long page, int frame) {
        gpu.group.run(() -> context.run(() -> mappings.mapFrame(of(page), frame)));
    }

    @Override
    public void vacate(long page) {
        mappings.unmap(of(page), PAGE_SIZE);
    }

    @Override
    public void installRun(long firstPage, int pages) {
        gpu.group.run(() -> context.run(() -> mappings.mapRun(of(firstPage), pages * PAGE_SIZE)));
    }

    @Override
    public void vacateRun(long firstPage, int pages) {
        mappings.unmap(of(firstPage), pages * PAGE_SIZE);
    }

    @Override
    public void zero(long page, boolean demand) {
        gpu.group.run(() -> transfer(Call.SET, of(page), 0, demand));
    }

    @Override
    public void clear(long page, long offset, long byteSize) {
        gpu.group.run(() -> gpu.lane(true).streams().transfer(Call.SET, of(page) + offset, 0, byteSize));
    }

    @Override
    public void upload(long page, FrameStore store, int frame, boolean demand) {
        upload(List.of(new Piece(page * PAGE_SIZE, store, frame, 0, PAGE_SIZE)), demand);
    }

    @Override
    public void upload(List<Piece> pieces, boolean demand) {
        gpu.group.run(() -> Batch.copy(gpu, base, pieces, true, demand));
    }

    @Override
    public void upload(long page, Consumer<MemorySegment> fill, boolean demand) {
        gpu.group.run(() -> gpu.lane(demand).staging().lend(slot -> {
            fill.accept(slot);
            transfer(Call.UPLOAD, of(page), slot.address(), demand);
        }));
    }

    @Override
    public void download(long page, FrameStore store, int frame, boolean demand) {
        download(List.of(new Piece(page * PAGE_SIZE, store, frame, 0, PAGE_SIZE)), demand);
    }

    @Override
    public void download(List<Piece> pieces, boolean demand) {
        gpu.group.run(() -> Batch.copy(gpu, base, pieces, false, demand));
    }

    @Override
    public void read(long offset, FileSpace file, long fileOffset, long byteSize, boolean demand) {
        Objects.checkFromIndexSize(fileOffset, byteSize, file.byteSize());
        if (byteSize > 0) {
            gpu.group.run(() -> gpu.group.drives.read(
                    file,
                    (cuFile, direct) -> readDirectly(cuFile, direct, base + offset, fileOffset, byteSize),
                    () -> gpu.lane(demand).staging().read(base + offset, file, fileOffset, byteSize)));
        }
    }

    /** The host computes the checksum, so a page that came directly is copied back for it. */
    @Override
    public int read(long page, Drive drive, long slot, boolean demand) {
        var checksum = new AtomicInteger();
        gpu.group.run(() -> gpu.lane(demand).staging().lend(staged -> {
            boolean wasDirect = gpu.group.drives.read(
                    drive,
                    (cuFile, direct) -> readDirectly(cuFile, direct, of(page), slot * PAGE_SIZE, PAGE_SIZE),
                    () -> {
                        drive.read(slot, staged);
                        transfer(Call.UPLOAD, of(page), staged.address(), demand);
                    });
            if (wasDirect) {
                transfer(Call.DOWNLOAD, staged.address(), of(page), demand);
            }
            checksum.set(Checksums.of(staged));
        }));
        return checksum.get();
    }

    /** cuFile refuses a read that spans two allocations, so each mapping gets its own. */
    private void readDirectly(CuFile cuFile, DirectFile file, long address, long fileOffset, long byteSize) {
        context.run(() -> {
            for (long done = 0; done < byteSize; ) {
                Mappings.Mapping mapping = mappings.at(address + done);
                long offset = address + done - mapping.address();
                long size = Math.min(byteSize - done, mapping.byteSize() - offset);
                file.read(cuFile, context, mapping.address(), offset, fileOffset + done, size);
                done += size;
            }
        });
    }

    @Override
    public void copyFrom(long page, DeviceSpace peer, boolean demand) {
        GpuSpace source = (GpuSpace) peer;
        gpu.group.run(() -> {
            try {
                if (gpu.reaches(source.gpu) && source.mappings.openTo(gpu, source.of(page))) {
                    transfer(Call.COPY, of(page), source.of(page), demand);
                    return;
                }
            } catch (TierMemException _) {
                // A copy through the host works without the link, or shows which GPU has failed.
            }
            upload(page, slot -> source.transfer(Call.DOWNLOAD, slot.address(), source.of(page), demand), demand);
        });
    }

    private void transfer(Call call, long to, long from, boolean demand) {
        gpu.lane(demand).streams().transfer(call, to, from, PAGE_SIZE);
    }

    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            context.evenIfLost(() -> {
                mappings.close();
                return context.call(Call.ADDRESS_FREE, base, length);
            });
            context.release();
        }
    }
}
