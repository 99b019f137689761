package io.tiermem.sim;

/** The nanoseconds that each call to a GPU's driver takes, whatever the size of its handle or copy. */
record DriverCosts(long create, long map, long unmap, long release, long copyCall) {}
