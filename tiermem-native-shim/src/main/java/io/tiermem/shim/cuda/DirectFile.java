package io.tiermem.shim.cuda;

import java.util.function.IntConsumer;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** A file as cuFile knows it. It is registered at its first direct read, through a descriptor of its own. */
public final class DirectFile {
    /** A file that a GPU may be able to read directly. */
    public interface Source {
        /** Returns null if the file has no direct I/O. */
        @Nullable
        DirectFile directFile();

        /** Throws if what was just read may not be the file's bytes any more. */
        default void requireUnchanged() {}
    }

    /** Says why cuFile did not read a file. */
    static final class Refused extends RuntimeException {
        private static final long serialVersionUID = 1;

        Refused(String why) {
            super(why);
        }
    }

    final String name;
    /** Whether cuFile has failed on a read that then worked without it. */
    volatile boolean refused;

    private final IntSupplier opener;
    private final IntConsumer closer;
    private @Nullable CuFile library;
    private int descriptor;
    private long handle;
    private int readers;
    private boolean closed;

    /** The opener returns a new descriptor for direct reads, or a negative number. */
    public DirectFile(String name, IntSupplier opener, IntConsumer closer) {
        this.name = name;
        this.opener = opener;
        this.closer = closer;
    }

    /** Reads all of some bytes to an offset within the allocation at a device address, or throws {@link Refused}. */
    void read(CuFile cuFile, Context context, long allocation, long offset, long fileOffset, long byteSize) {
        long held = enter(cuFile);
        try {
            // cuFile makes buffers of its own in the context, which outlive this runtime.
            context.keepForGood();
            for (long done = 0; done < byteSize; ) {
                long result = cuFile.read(held, allocation, offset + done, fileOffset + done, byteSize - done);
                if (result <= 0) {
                    throw new Refused(CuFile.describe(result));
                }
                done += result;
            }
        } finally {
            leave();
        }
    }

    /** Throws {@link Refused} if cuFile does not take the file. It needs no context. */
    void register(CuFile cuFile) {
        var _ = enter(cuFile);
        leave();
    }

    private synchronized long enter(CuFile cuFile) {
        if (library == null) {
            descriptor = closed ? -1 : opener.getAsInt();
            if (descriptor < 0) {
                throw new Refused("it cannot be opened again through /proc/self/fd");
            }
            handle = cuFile.register(descriptor);
            if (handle < 0) {
                closer.accept(descriptor);
                throw new Refused(CuFile.describe(handle));
            }
            library = cuFile;
        }
        readers++;
        return handle;
    }

    private synchronized void leave() {
        readers--;
        if (closed) {
            close();
        }
    }

    /** The last read in flight, if there is one, gives the handle back. */
    public synchronized void close() {
        closed = true;
        if (readers == 0 && library != null) {
            library.deregister(handle);
            closer.accept(descriptor);
            library = null;
        }
    }
}
