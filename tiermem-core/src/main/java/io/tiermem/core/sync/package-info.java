/** Locks, alarms and queues of waiters. They know nothing of what they guard. */
package io.tiermem.core.sync;
