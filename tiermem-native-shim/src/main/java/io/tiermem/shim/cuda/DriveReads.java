package io.tiermem.shim.cuda;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Place;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Chooses how the GPUs of a runtime read each file: straight into HBM through cuFile, or through the pinned ring.
 *
 * <p>A read that cuFile fails is made again through the ring. If that fails too, the drive is at fault, and the ring's
 * error names the cause. If it works, cuFile is at fault, and that file uses the ring from then on.
 */
final class DriveReads {
    private final AtomicBoolean said = new AtomicBoolean();
    private @Nullable CuFile cuFile;
    private @Nullable String whyNot;

    /** Starts cuFile, if it is there. The CUDA driver must have started. */
    void startCuFile() {
        try {
            cuFile = new CuFile();
        } catch (TierMemException e) {
            whyNot = CuFile.turnedOff() ? null : e.getMessage();
        }
    }

    /** Returns whether cuFile is in use, and has read every file so far. */
    boolean direct() {
        return cuFile != null && !said.get();
    }

    /** Makes a read from a file in one of two ways, and returns whether it was direct. */
    boolean read(Place place, BiConsumer<CuFile, DirectFile> directly, Runnable throughRing) {
        if (cuFile == null || !(place instanceof DirectFile.Source source)) {
            sayOnce(whyNot);
            throughRing.run();
            return false;
        }
        DirectFile file = source.directFile();
        if (file == null || file.refused) {
            sayOnce("GPUs read files without direct I/O through a pinned ring in DRAM; keep them on ext4 or XFS");
            throughRing.run();
            return false;
        }
        try {
            directly.accept(cuFile, file);
        } catch (DirectFile.Refused e) {
            throughRing.run();
            sayOnce("cuFile does not read " + file.name + " (" + e.getMessage()
                    + "), so GPUs read it through a pinned ring in DRAM; " + CuFile.CHECK);
            file.refused = true;
            return false;
        }
        source.requireUnchanged();
        return true;
    }

    private void sayOnce(@Nullable String message) {
        if (message != null && !said.getAndSet(true)) {
            LoggerFactory.getLogger("io.tiermem").warn(message);
        }
    }
}
