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
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** A reserved range of device addresses. It holds the context, so its pages outlast the runtime until it closes. */
final class GpuSpace implements DeviceSpace {
    /** The pages of runs take frames below zero, which the core never names. */
    private static final AtomicInteger LAST_RUN_FRAME = new AtomicInteger();

    private final Map<Long, Integer> runFrames = new ConcurrentHashMap<>();
    private final Gpu gpu;
    private final Context context;
    private final long length;
    private final Set<Long> installed = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean closed = new AtomicBoolean();
    private final long base;

    GpuSpace(Gpu gpu, long byteSize) {
        this.gpu = gpu;
        context = gpu.context;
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
        gpu.group.run(() -> context.run(() -> {
            context.check(Call.MAP, of(page), PAGE_SIZE, 0, gpu.handles.of(frame), 0);
            try {
                gpu.grantAccess(of(page));
            } catch (RuntimeException e) {
                context.call(Call.UNMAP, of(page), PAGE_SIZE);
                throw e;
            }
            installed.add(page);
        }));
    }

    @Override
    public void vacate(long page) {
        if (installed.contains(page)) {
            int result = context.free(Call.UNMAP, of(page), PAGE_SIZE);
            if (result != 0 && !context.lost()) {
                throw context.failure(Call.UNMAP, result);
            }
            installed.remove(page);
        }
    }

    @Override
    public void installRun(long firstPage, int pages) {
        try {
            for (long page = firstPage; page < firstPage + pages; page++) {
                install(page, runFrames.computeIfAbsent(page, _ -> LAST_RUN_FRAME.decrementAndGet()));
            }
        } catch (RuntimeException e) {
            vacateRun(firstPage, pages);
            throw e;
        }
    }

    @Override
    public void vacateRun(long firstPage, int pages) {
        for (long page = firstPage; page < firstPage + pages; page++) {
            vacate(page);
            Integer frame = runFrames.remove(page);
            if (frame != null) {
                gpu.release(frame);
            }
        }
    }

    @Override
    public void upload(List<Piece> pieces, boolean demand) {
        gpu.group.run(() -> gpu.lane(demand).staging().lend(slot -> {
            for (Piece piece : pieces) {
                slot.copyFrom(onHost(piece));
                gpu.lane(demand).streams().transfer(Call.UPLOAD, base + piece.offset(), slot.address(), piece.byteSize());
            }
        }));
    }

    @Override
    public void download(List<Piece> pieces, boolean demand) {
        gpu.group.run(() -> gpu.lane(demand).staging().lend(slot -> {
            for (Piece piece : pieces) {
                gpu.lane(demand).streams().transfer(Call.DOWNLOAD, slot.address(), base + piece.offset(), piece.byteSize());
                onHost(piece).copyFrom(slot.asSlice(0, piece.byteSize()));
            }
        }));
    }

    private static MemorySegment onHost(Piece piece) {
        return piece.store().frame(piece.frame()).asSlice(piece.frameOffset(), piece.byteSize());
    }

    @Override
    public void read(long offset, FileSpace file, long fileOffset, long byteSize, boolean demand) {
        gpu.group.run(() -> gpu.lane(demand).staging().lend(slot -> {
            for (long done = 0; done < byteSize; done += PAGE_SIZE) {
                long size = Math.min(PAGE_SIZE, byteSize - done);
                file.readAt(fileOffset + done, slot.asSlice(0, size));
                gpu.lane(demand).streams().transfer(Call.UPLOAD, base + offset + done, slot.address(), size);
            }
        }));
    }

    @Override
    public int read(long page, Drive drive, long slot, boolean demand) {
        int[] checksum = new int[1];
        upload(
                page,
                staged -> {
                    drive.read(slot, staged);
                    checksum[0] = Checksums.of(staged);
                },
                demand);
        return checksum[0];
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
        gpu.group.run(() -> {
            MemorySegment bytes = store.frame(frame);
            if (gpu.group.pinned.hold(context, store, frame, bytes.address())) {
                transfer(Call.UPLOAD, of(page), bytes.address(), demand);
            } else {
                upload(page, slot -> slot.copyFrom(bytes), demand);
            }
        });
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
        gpu.group.run(() -> {
            MemorySegment bytes = store.frame(frame);
            if (gpu.group.pinned.hold(context, store, frame, bytes.address())) {
                transfer(Call.DOWNLOAD, bytes.address(), of(page), demand);
            } else {
                gpu.lane(demand).staging().lend(slot -> {
                    transfer(Call.DOWNLOAD, slot.address(), of(page), demand);
                    bytes.copyFrom(slot);
                });
            }
        });
    }

    @Override
    public void copyFrom(long page, DeviceSpace peer, boolean demand) {
        GpuSpace source = (GpuSpace) peer;
        if (gpu.reaches(source.gpu) && !source.context.lost()) {
            gpu.group.run(() -> {
                try {
                    transfer(Call.COPY, of(page), source.of(page), demand);
                } catch (TierMemException _) {
                    stageFrom(page, source, demand); // It works without the link, or shows which GPU has failed.
                }
            });
        } else {
            stageFrom(page, source, demand);
        }
    }

    private void stageFrom(long page, GpuSpace source, boolean demand) {
        upload(page, slot -> source.transfer(Call.DOWNLOAD, slot.address(), source.of(page), demand), demand);
    }

    private void transfer(Call call, long to, long from, boolean demand) {
        gpu.lane(demand).streams().transfer(call, to, from, PAGE_SIZE);
    }

    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            context.freeAll(() -> {
                installed.forEach(page -> context.call(Call.UNMAP, of(page), PAGE_SIZE));
                installed.clear();
                context.call(Call.ADDRESS_FREE, base, length);
                return 0;
            });
            runFrames.values().forEach(gpu::release);
            context.release();
        }
    }
}
