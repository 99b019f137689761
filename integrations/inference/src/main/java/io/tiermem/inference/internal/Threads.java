package io.tiermem.inference.internal;

/** Makes and stops this package's background threads. */
final class Threads {
    private Threads() {}

    static Thread daemon(String name, Runnable work) {
        return Thread.ofPlatform().daemon().name(name).unstarted(work);
    }

    /** Interrupts a thread and waits for its end, even if the caller is interrupted, since it may be using memory. */
    static void stop(Thread thread) {
        thread.interrupt();
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
