package io.tiermem.sim.spi;

import java.nio.file.Path;

/** What an emulated machine offers beyond its public API. */
public interface ScratchDrives {
    /** Sets the size and speed of the drive behind a scratch folder, for runtimes that start later. */
    void drive(Path folder, long bytes, double bytesPerSecond);
}
