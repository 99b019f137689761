import org.jspecify.annotations.NullMarked;

/** Short programs that show tiermem in use. */
@NullMarked
module io.tiermem.examples {
    requires com.microsoft.onnxruntime;
    requires io.tiermem.core;
    requires io.tiermem.jlama;
    requires io.tiermem.jmh;
    requires io.tiermem.llama;
    requires io.tiermem.models;
    requires io.tiermem.server;
    requires io.tiermem.sim;
}
