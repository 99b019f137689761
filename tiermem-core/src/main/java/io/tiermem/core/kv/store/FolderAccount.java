package io.tiermem.core.kv.store;

/** Charges a folder's size and traffic to the cache's owner. */
public interface FolderAccount {
    /** Returns whether the write budget has room. */
    boolean mayWrite();

    void spendWrite(long bytes);

    void countTransfer(long bytes, boolean write);

    /** Counts a change in the size of the folder. */
    void countGrowth(long bytes);
}
