package io.tiermem.inference;

import io.tiermem.api.TierMemException;
import java.util.Iterator;

/**
 * An answer that is being generated. The model never waits for its reader, so a slow one harms nobody. Any thread may
 * use it.
 */
public interface Generation extends Iterable<String>, AutoCloseable {
    /**
     * Returns the answer's text from its start, in pieces of whole characters. The iterator waits for each, and throws
     * as {@link #await} does.
     */
    @Override
    Iterator<String> iterator();

    /**
     * Waits for the end of the answer.
     *
     * @throws TierMemException if the model failed, or if the thread is interrupted, which also cancels the request
     */
    Completion await();

    /** Ends the answer within one step of the model. What has been computed stays in the KV cache. */
    void cancel();

    /** Cancels the request unless it has ended. It does not wait. */
    @Override
    void close();
}
