package io.tiermem.jlama.internal;

import io.tiermem.api.Reservation;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.jlama.internal.Footprint.Need;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Divides the room that the largest step and the KV cache leave among the running requests, and reserves in the budget
 * what they use of it.
 *
 * <p>When they outgrow the room, the youngest queued request parks. The oldest never does, so it always advances; what it
 * takes beyond the room stays outside the budget. Parked requests resume in order of age, and before any new one starts.
 * A request whose turn is over gives way: it becomes the youngest, and one that waited runs at once.
 * A call of {@code generate} counts, but never waits or parks, since its callback may be what another call waits for.
 */
final class RunningMemory {
    /** Nobody tells a parked request that it has been cancelled, so it looks this often. */
    private static final long POLL_MILLIS = 20;

    private final @Nullable TieredMemory memory;
    private final LongSupplier room;

    /** Oldest first. */
    private final List<Share> shares = new ArrayList<>();

    /** Set from when the weights have lacked memory until the last request ends. Nothing is reserved meanwhile. */
    private boolean crowded;

    /** Guards the reservation, whose growth may wait. It is taken before this object's monitor. */
    private final ReentrantLock reserving = new ReentrantLock();

    private @Nullable Reservation reservation;

    /** The bytes that were last asked for, whether or not they were granted. */
    private long asked;

    /** @param memory is null for a baseline, which has no budget */
    RunningMemory(@Nullable TieredMemory memory, LongSupplier room) {
        this.memory = memory;
        this.room = room;
    }

    /** Returns whether a queued request may start now. */
    synchronized boolean admits(Need need) {
        return shares.stream().noneMatch(share -> share.parked) && hasRoomFor(need);
    }

    private boolean hasRoomFor(Need need) {
        return running().isEmpty() || total(need) <= room();
    }

    /** Returns the queued requests that hold memory, oldest first. */
    private List<Share> running() {
        return shares.stream().filter(share -> share.queued && !share.parked).toList();
    }

    private long room() {
        return crowded ? 0 : Math.max(0, room.getAsLong());
    }

    private long total(Need more) {
        long own = more.own();
        long work = more.work();
        for (Share share : shares) {
            own += share.need.own();
            work = Math.max(work, share.need.work());
        }
        return own + work;
    }

    /** Adds a request. Nothing is reserved until it {@linkplain Share#use uses} its share. */
    synchronized Share join(Need need, boolean queued) {
        var share = new Share(need, queued);
        shares.add(share);
        return share;
    }

    private synchronized long wanted() {
        return Math.min(total(Need.NOTHING), room());
    }

    /** Brings the reservation to what is in use, or as near as the budget allows. */
    private void reserve() {
        if (memory == null) {
            return;
        }
        reserving.lock();
        try {
            long bytes = wanted();
            if (bytes != asked) {
                asked = bytes;
                resize(memory, bytes);
            }
        } catch (TierMemException | IllegalStateException e) {
            LoggerFactory.getLogger("io.tiermem").debug("Some of a request's memory stays outside the budget", e);
        } finally {
            reserving.unlock();
        }
    }

    private void resize(TieredMemory memory, long bytes) {
        if (reservation == null) {
            reservation = bytes == 0 ? null : memory.reserve(bytes);
        } else if (bytes > 0) {
            reservation.resize(bytes);
        } else {
            reservation.close();
            reservation = null;
        }
    }

    /** One request's part. One thread uses it. */
    final class Share implements AutoCloseable {
        private final boolean queued;

        // Guarded by the outer monitor.
        private Need need;
        private boolean parked;
        private Need toResume = Need.NOTHING;

        /** Whether the request has been told to try again since the weights lacked memory. */
        private boolean retried;

        private Share(Need need, boolean queued) {
            this.need = need;
            this.queued = queued;
        }

        /** Declares what the request's next pass takes. */
        void use(Need next) {
            synchronized (RunningMemory.this) {
                need = next;
                RunningMemory.this.notifyAll();
            }
            reserve();
        }

        /** Returns whether no other request has started. */
        boolean alone() {
            synchronized (RunningMemory.this) {
                return shares.size() == 1;
            }
        }

        boolean mustPark() {
            synchronized (RunningMemory.this) {
                List<Share> running = running();
                return running.size() > 1 && equals(running.getLast()) && total(Need.NOTHING) > room();
            }
        }

        /** Adds a queued request whatever the room, as older than this one. */
        Share giveWayTo(Need other) {
            synchronized (RunningMemory.this) {
                Share share = join(other, true);
                becomeYoungest();
                return share;
            }
        }

        /** Resumes the oldest parked request whatever the room, and returns false if there is none. */
        boolean giveWayToParked() {
            synchronized (RunningMemory.this) {
                Optional<Share> oldest =
                        shares.stream().filter(share -> share.parked).findFirst();
                oldest.ifPresent(share -> {
                    share.resume();
                    becomeYoungest();
                });
                return oldest.isPresent();
            }
        }

        private void becomeYoungest() {
            shares.remove(this);
            shares.add(this);
        }

        private void resume() {
            synchronized (RunningMemory.this) {
                parked = false;
                need = toResume;
                RunningMemory.this.notifyAll();
            }
        }

        /** Gives the request's memory up, and waits until it may have that much again, or no longer wants it. */
        void park(Need toResume, BooleanSupplier wanted) throws InterruptedException {
            synchronized (RunningMemory.this) {
                this.toResume = toResume;
                parked = true;
                need = Need.NOTHING;
                RunningMemory.this.notifyAll();
            }
            reserve();
            synchronized (RunningMemory.this) {
                while (parked && wanted.getAsBoolean()) {
                    if (shares.stream().takeWhile(other -> !equals(other)).noneMatch(older -> older.parked)
                            && hasRoomFor(toResume)) {
                        resume();
                    } else {
                        RunningMemory.this.wait(POLL_MILLIS);
                    }
                }
            }
        }

        /** Gives the whole reservation back, and returns whether a pass that lacked memory is worth running again. */
        boolean makeWayForWeights() {
            synchronized (RunningMemory.this) {
                crowded = true;
            }
            reserve();
            boolean first = !retried;
            retried = true;
            return first;
        }

        @Override
        public void close() {
            synchronized (RunningMemory.this) {
                shares.remove(this);
                crowded &= !shares.isEmpty();
                RunningMemory.this.notifyAll();
            }
            reserve();
        }
    }
}
