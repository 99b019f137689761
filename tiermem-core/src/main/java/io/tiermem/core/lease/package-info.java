/** Takes leases for users: it checks their ranges, grants hits without the lock, and waits for the rest. */
package io.tiermem.core.lease;
