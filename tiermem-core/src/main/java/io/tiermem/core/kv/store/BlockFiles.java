package io.tiermem.core.kv.store;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Platform;
import java.nio.file.Path;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The files of a cache's folder, under one quota. Those of other block sizes, which other models left, are kept until
 * this cache needs their space. One thread at a time changes their sizes.
 */
public final class BlockFiles {
    private static final int VERSION = 1;
    private static final Pattern ANY_VERSION = Pattern.compile("tiermem-kv([1-9]\\d*)(-.*)?");
    private static final Pattern THIS_VERSION =
            Pattern.compile("tiermem-kv" + VERSION + "-([1-9]\\d{0,12})\\.(?:index|data)");

    final Folder folder;
    final SlotFile own;

    /** The most slots that the quota allows. */
    public final int capacity;

    private final List<SlotFile> others = new CopyOnWriteArrayList<>();
    private final long quota;

    /** Locks a folder and opens its files, or throws with nothing lost. */
    public static BlockFiles open(Platform platform, Path path, long blockBytes, long quota) {
        long alignment = Math.min(Folder.ALIGNMENT, platform.pageSize());
        long least = Math.ceilDiv(blockBytes, alignment) * alignment + Entry.BYTES;
        if (quota < least) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "A KV quota of " + Sizes.format(quota) + " holds no block; the minimum is " + least + " bytes");
        }
        Folder folder = platform.folder(path);
        try {
            return new BlockFiles(folder, blockBytes, quota, alignment);
        } catch (RuntimeException | Error e) {
            folder.close();
            throw e;
        }
    }

    private BlockFiles(Folder folder, long blockBytes, long quota, long alignment) {
        this.folder = folder;
        this.quota = quota;
        for (long size : blockSizes(folder)) {
            if (size != blockBytes) {
                others.add(new SlotFile(folder, name(size), size, alignment));
            }
        }
        own = new SlotFile(folder, name(blockBytes), blockBytes, alignment);
        capacity = (int) Math.min(Integer.MAX_VALUE - 1, quota / own.cost());
    }

    private static String name(long blockBytes) {
        return "tiermem-kv" + VERSION + "-" + blockBytes;
    }

    private static SortedSet<Long> blockSizes(Folder folder) {
        SortedSet<Long> sizes = new TreeSet<>();
        for (String name : folder.names()) {
            Matcher any = ANY_VERSION.matcher(name);
            Matcher known = THIS_VERSION.matcher(name);
            if (known.matches()) {
                sizes.add(Long.parseLong(known.group(1)));
            } else if (any.matches() && !any.group(1).equals(String.valueOf(VERSION))) {
                throw new TierMemException(
                        Reason.BAD_INPUT,
                        folder + " holds a KV cache of format " + any.group(1) + ", and this release reads " + VERSION
                                + "; upgrade tiermem, or name another folder");
            }
        }
        return sizes;
    }

    long byteSize() {
        return own.byteSize() + others.stream().mapToLong(SlotFile::byteSize).sum();
    }

    /** Adds some slots, or as many as the quota and the drive have room for. Throws if that is none. */
    void grow(long wanted) {
        long count = Math.min(wanted, capacity - own.slots());
        long unused = (quota - byteSize()) / own.cost();
        // Other sizes give way by little at a time.
        count = Math.min(count, Math.max(unused, Folder.QUEUE_DEPTH));
        while (true) {
            try {
                cutOthers(count * own.cost());
                own.resize((int) (own.slots() + count));
                return;
            } catch (TierMemException e) {
                count /= 4;
                if (count == 0 || e.reason() != Reason.NO_CAPACITY) {
                    throw e;
                }
            }
        }
    }

    /** Cuts the ends off the files of other sizes until the quota has room for some bytes more. */
    void cutOthers(long bytes) {
        for (SlotFile other : List.copyOf(others)) {
            long excess = byteSize() + bytes - quota;
            if (excess > 0) {
                other.resize((int) Math.max(0, other.slots() - Math.ceilDiv(excess, other.cost())));
            }
            if (other.slots() == 0) {
                others.remove(other);
                other.delete();
            }
        }
    }

    /** Erases some blocks of other sizes, and what a crash has left half written there. */
    void eraseOthers(Predicate<Entry> which) {
        for (SlotFile other : others) {
            other.scan((slot, entry) -> {
                if (entry == null || which.test(entry)) {
                    other.erase(slot);
                }
            });
            other.sync();
        }
    }

    /** Closes the files and unlocks the folder. */
    public void close() {
        folder.close();
    }

    @Override
    public String toString() {
        return folder.toString();
    }
}
