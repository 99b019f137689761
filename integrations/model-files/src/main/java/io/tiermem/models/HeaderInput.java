package io.tiermem.models;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Reads the start of a file, and refuses to pass the file's end or the header limit before it reads or allocates. */
final class HeaderInput implements AutoCloseable {
    private final Path file;
    private final long fileSize;
    private final InputStream in;
    private long position;

    HeaderInput(Path file) throws IOException {
        this.file = file;
        this.fileSize = Files.size(file);
        this.in = new BufferedInputStream(Files.newInputStream(file), 64 << 10);
    }

    long fileSize() {
        return fileSize;
    }

    long position() {
        return position;
    }

    /** Reads a little-endian integer of up to eight bytes, without extending its sign. */
    long unsigned(int byteCount) throws IOException {
        byte[] bytes = bytes(byteCount);
        long value = 0;
        for (int i = 0; i < bytes.length; i++) {
            value |= (bytes[i] & 0xFFL) << (Byte.SIZE * i);
        }
        return value;
    }

    byte[] bytes(int count) throws IOException {
        advance(count);
        byte[] bytes = new byte[count];
        if (in.readNBytes(bytes, 0, count) < count) {
            throw Errors.truncated(file, "it shrank while it was read");
        }
        return bytes;
    }

    void skip(long count) throws IOException {
        advance(count);
        in.skipNBytes(count);
    }

    /** Returns the next bytes as a stream, which must be read before anything else is. */
    InputStream stream(long count) {
        advance(count);
        return new InputStream() {
            private long left = count;

            @Override
            public int read() throws IOException {
                return left-- > 0 ? in.read() : -1;
            }

            @Override
            public int read(byte[] buffer, int offset, int length) throws IOException {
                int read = left > 0 ? in.read(buffer, offset, (int) Math.min(length, left)) : -1;
                left -= Math.max(read, 0);
                return read;
            }
        };
    }

    /** Checks that the header may have so many more bytes. The count is unsigned. */
    void require(long count) {
        Limits.checkHeaderBytes(file, count);
        // The limit of safetensors leaves out the eight bytes that give the length.
        Limits.checkHeaderBytes(file, Math.max(0, position + count - Long.BYTES));
        if (position + count > fileSize) {
            throw Errors.truncated(file, "it ends inside its header, after " + fileSize + " bytes");
        }
    }

    private void advance(long count) {
        require(count);
        position += count;
    }

    @Override
    public void close() throws IOException {
        in.close();
    }
}
