package io.tiermem.api;

/** The counters of a {@link KvCache} at one moment, in blocks. Totals run from when it was built. */
public interface KvStats {
    /** Returns how many whole blocks {@link KvCache#open} and {@link KvCache#read} were asked for. */
    long requested();

    /** Returns how many of those they found, wherever. */
    long hits();

    /** Returns how many blocks were read from the folder. */
    long folderReads();

    /** Returns how many blocks were written to the folder. */
    long folderWrites();

    /** Returns how many blocks left memory before they were written, because the folder was too slow or failing. */
    default long shedWrites() {
        return 0;
    }

    /** Returns how many blocks were read from the pool. */
    long poolReads();

    /** Returns how many blocks the pool has accepted. */
    long poolWrites();

    /** Returns how many cached blocks are in memory. */
    long inMemory();

    /** Returns how many cached blocks are in the folder. */
    long inFolder();

    /** Returns how many blocks of memory are held by sequences, their reservations, leases and transfers. */
    long pinned();

    /** Returns how often the folder or the pool failed, was late or held a damaged block. */
    long errors();
}
