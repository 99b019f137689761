package io.tiermem.sim;

/** Runs an action when it has itself been run a number of times. Only the clock's events call it. */
final class Join implements Runnable {
    private final Runnable action;
    private int left;

    Join(int count, Runnable action) {
        this.action = action;
        left = count;
    }

    @Override
    public void run() {
        if (--left == 0) {
            action.run();
        }
    }
}
