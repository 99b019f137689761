package io.tiermem.core.transfer;

/** Whether somebody is waiting for a transfer. */
public enum Urgency {
    DEMAND,
    /** Prefetch, write-behind and upkeep. */
    BACKGROUND
}
