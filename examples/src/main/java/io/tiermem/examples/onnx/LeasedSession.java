package io.tiermem.examples.onnx;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.TieredMemory;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;

/**
 * An ONNX Runtime session that computes on weights in place, where tiermem holds them.
 *
 * <p>ONNX Runtime keeps a tensor's bare address, so no check of Java's protects it. If a tensor outlives its lease, its
 * pages can be evicted, and the next run crashes the JVM. This class rules that out. It owns the lease, the tensors and the
 * session, and gives out none of them; it closes the lease last; and it does not close during a run.
 */
final class LeasedSession implements AutoCloseable {
    /** One of a model's initializers, as a matrix of floats in native byte order. */
    record Weight(String name, Range bytes, long rows, long columns) {}

    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();

    /** How to close what is open, the newest first. */
    private final Deque<Closer> closers = new ArrayDeque<>();

    private final OrtSession session;

    private interface Closer {
        void close() throws OrtException;
    }

    LeasedSession(TieredMemory memory, byte[] model, List<Weight> weights) throws OrtException {
        try {
            // The lease is not confined, so that any thread may close the session.
            Lease lease = memory.lease(weights.stream().map(Weight::bytes).toList());
            closers.push(lease::close);
            var options = new OrtSession.SessionOptions();
            closers.push(options::close);
            // Prepacking and the graph's optimizers would make copies of the weights, outside the budget.
            options.addConfigEntry("session.disable_prepacking", "1");
            options.setOptimizationLevel(OrtSession.SessionOptions.OptLevel.NO_OPT);
            for (int i = 0; i < weights.size(); i++) {
                Weight weight = weights.get(i);
                long[] shape = {weight.rows(), weight.columns()};
                OnnxTensor tensor =
                        OnnxTensor.createTensor(environment, lease.buffer(i).asFloatBuffer(), shape);
                closers.push(tensor::close);
                options.addInitializer(weight.name(), tensor);
            }
            session = environment.createSession(model, options);
            closers.push(session::close);
        } catch (OrtException | RuntimeException | Error e) {
            close();
            throw e;
        }
    }

    /**
     * Runs a model that has one input and one output, and returns a copy of the output.
     *
     * @throws IllegalStateException if the session is closed
     */
    synchronized float[][] run(float[][] rows) throws OrtException {
        try (OnnxTensor input = OnnxTensor.createTensor(environment, rows);
                OrtSession.Result result =
                        session.run(Map.of(session.getInputNames().iterator().next(), input))) {
            return (float[][]) result.get(0).getValue();
        }
    }

    /** Lets the weights be evicted. If the session cannot be closed, its lease stays open too. */
    @Override
    public synchronized void close() throws OrtException {
        while (!closers.isEmpty()) {
            closers.getFirst().close();
            closers.removeFirst();
        }
    }
}
