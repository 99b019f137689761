package io.tiermem.llama.internal.ffi;

import static io.tiermem.llama.internal.ffi.Native.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.StructLayout;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One loaded libllama of a known release. A native library belongs to the whole process, so it is never unloaded. */
@SuppressWarnings("restricted")
public final class Libllama {
    /** The environment variable that names the library. */
    public static final String VARIABLE = "TIERMEM_LIBLLAMA";

    /** The library's own tests use this C++ function, so it is exported. */
    private static final String TENSOR_MAP = "_Z29llama_internal_get_tensor_mapB5cxx11PK11llama_model";

    private static final String FILE_NAME = "libllama.so";
    private static final int CPU_DEVICE = 0;
    private static final Map<String, Libllama> LOADED = new HashMap<>();

    private final String name;
    private final SymbolLookup lookup;
    private final Map<String, MemorySegment> functions = new ConcurrentHashMap<>();
    private final Release release;
    private final Struct modelParams;
    private final Struct contextParams;
    private final NativeMessages messages;
    private final long cpu;

    private Libllama(String name, SymbolLookup lookup, @Nullable Path folder) {
        this.name = name;
        this.lookup = lookup;
        release = identify();
        modelParams = release.modelParams();
        contextParams = release.contextParams();
        messages = new NativeMessages(this);
        try (Arena arena = Arena.ofConfined()) {
            // llama.cpp's own releases keep a CPU backend for each kind of processor beside the library.
            if (call("ggml_backend_dev_by_type", CPU_DEVICE) == 0 && folder != null) {
                call(
                        "ggml_backend_load_all_from_path",
                        arena.allocateFrom(folder.toString()).address());
            }
        }
        call("llama_backend_init");
        cpu = call("ggml_backend_dev_by_type", CPU_DEVICE);
        if (cpu == 0) {
            throw unavailable(name + " found no CPU backend; keep the libggml-cpu files beside it");
        }
    }

    /** Returns the library that {@link #VARIABLE} names, or else the system's. */
    public static Libllama find() {
        String named = Objects.requireNonNullElse(System.getenv(VARIABLE), "").strip();
        if (!named.isEmpty()) {
            return open(Path.of(named));
        }
        return ofSystem()
                .orElseThrow(() -> unavailable("No " + FILE_NAME + " is installed; run tiermem's"
                        + " scripts/install-llama.sh, and set " + VARIABLE + " to the path that it prints"));
    }

    /** Returns the library on the system's search path, if there is one. Throws if its release is unknown. */
    @SuppressWarnings("MustBeClosedChecker") // The arena of a library that is accepted stays open for good.
    public static synchronized Optional<Libllama> ofSystem() {
        for (String name : List.of(FILE_NAME, FILE_NAME + ".1", FILE_NAME + ".0")) {
            if (LOADED.containsKey(name)) {
                return Optional.of(LOADED.get(name));
            }
            Arena arena = Arena.ofShared();
            try {
                LOADED.put(name, new Libllama(name, SymbolLookup.libraryLookup(name, arena), null));
                return Optional.of(LOADED.get(name));
            } catch (IllegalArgumentException _) {
                arena.close();
            } catch (TierMemException e) {
                arena.close(); // Otherwise a library that is loaded later would bind to this one's ggml.
                throw e;
            } catch (IllegalCallerException e) {
                throw denied(e);
            }
        }
        return Optional.empty();
    }

    /** Loads a library, given as its file or as the folder that holds it. */
    public static synchronized Libllama open(Path path) {
        Path file;
        try {
            file = (Files.isDirectory(path) ? path.resolve(FILE_NAME) : path).toRealPath();
        } catch (IOException _) {
            throw unavailable("There is no " + FILE_NAME + " at " + path + "; check the path, and " + VARIABLE);
        }
        return LOADED.computeIfAbsent(file.toString(), name -> new Libllama(name, load(file), file.getParent()));
    }

    private static SymbolLookup load(Path file) {
        try {
            return SymbolLookup.libraryLookup(file, Arena.global());
        } catch (IllegalArgumentException _) {
            throw unavailable("Cannot load " + file + "; it must be a libllama for this machine, with its libggml files"
                    + " beside it (ldd shows what is missing), of the release " + Release.supported());
        } catch (IllegalCallerException e) {
            throw denied(e);
        }
    }

    private static TierMemException denied(IllegalCallerException cause) {
        return new TierMemException(
                Reason.UNAVAILABLE,
                "The JVM denies native access; add io.tiermem.llama, or ALL-UNNAMED, to --enable-native-access",
                cause);
    }

    private Release identify() {
        boolean complete = Stream.of(
                        "ggml_version", "llama_model_default_params", "llama_context_default_params", TENSOR_MAP)
                .allMatch(symbol -> lookup.find(symbol).isPresent());
        String version = lookup.find("ggml_version").isPresent() ? Native.string(call("ggml_version")) : "unknown";
        return Stream.of(Release.values())
                .filter(known -> complete
                        && known.ggmlVersion().equals(version)
                        && uses(known.modelParams(), "llama_model_default_params")
                        && uses(known.contextParams(), "llama_context_default_params"))
                .findFirst()
                .orElseThrow(() -> unavailable(name + " is an unknown build of llama.cpp (ggml " + version
                        + "), and its structs may differ; use the release " + Release.supported()));
    }

    /** Asks for a struct's defaults with room to spare, and checks both their values and that they end in time. */
    private boolean uses(Struct struct, String defaults) {
        StructLayout roomy = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(512, JAVA_LONG));
        byte untouched = 0x5a;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment result = arena.allocate(roomy).fill(untouched);
            Native.call(function(defaults), FunctionDescriptor.of(roomy), SegmentAllocator.prefixAllocator(result));
            MemorySegment rest = result.asSlice(struct.layout().byteSize());
            return struct.hasDefaults(result)
                    && rest.mismatch(arena.allocate(rest.byteSize()).fill(untouched)) < 0;
        }
    }

    private MemorySegment function(String symbol) {
        return functions.computeIfAbsent(
                symbol,
                _ -> lookup.find(symbol)
                        .orElseThrow(() -> unavailable(
                                name + " lacks the function " + symbol + "; use the release " + Release.supported())));
    }

    /** Calls a function that takes only integers and pointers. Narrow the result to its C type. */
    public long call(String symbol, long... arguments) {
        return Native.call(function(symbol), arguments);
    }

    /** Calls a function that returns a bool. */
    public boolean test(String symbol, long... arguments) {
        return (byte) call(symbol, arguments) != 0;
    }

    /** Calls a function that takes or returns a struct or a float. */
    public Object call(String symbol, FunctionDescriptor type, Object... arguments) {
        return Native.call(function(symbol), type, arguments);
    }

    /** Calls a function of the CPU backend, which may be a library of its own. */
    public long callCpu(String symbol, long... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            long function = call(
                    "ggml_backend_reg_get_proc_address",
                    call("ggml_backend_dev_backend_reg", cpu),
                    arena.allocateFrom(symbol).address());
            return Native.call(function == 0 ? function(symbol) : MemorySegment.ofAddress(function), arguments);
        }
    }

    /** Has glibc return freed buffers to the system. It would keep those of up to 32 MiB, outside any budget. */
    public void releaseFreedMemory() {
        lookup.find("malloc_trim").ifPresent(trim -> Native.call(trim, 0));
    }

    /** Makes a backend that computes graphs on the CPU. The caller frees it. */
    public long newCpuBackend() {
        return call("ggml_backend_dev_init", cpu, 0);
    }

    /** Returns the number of a ggml operation, such as {@code GET_ROWS}. The numbers change between releases. */
    public int op(String opName) {
        int op = 0;
        while (!Native.string(call("ggml_op_name", op)).equals(opName)) {
            op++;
        }
        return op;
    }

    /** Returns a model's tensors. They are in a vector of pairs, each of a string of 32 bytes and a pointer. */
    public List<GgmlTensor> tensors(long model) {
        long vector = call(TENSOR_MAP, model);
        List<GgmlTensor> tensors = new ArrayList<>();
        for (long pair = MEMORY.get(JAVA_LONG, vector); pair < MEMORY.get(JAVA_LONG, vector + 8); pair += 40) {
            tensors.add(new GgmlTensor(MEMORY.get(JAVA_LONG, pair + 32)));
        }
        return tensors;
    }

    /** Returns the processor features that the library was built to use, such as {@code AVX2}. */
    public List<String> cpuFeatures() {
        List<String> features = new ArrayList<>();
        long feature = callCpu("ggml_backend_get_features", call("ggml_backend_dev_backend_reg", cpu));
        for (; MEMORY.get(JAVA_LONG, feature) != 0; feature += 2 * Long.BYTES) {
            features.add(Native.string(MEMORY.get(JAVA_LONG, feature)));
        }
        return features;
    }

    /** Returns whether it was built without the vector instructions that quantized models need to be fast. */
    public boolean slow() {
        return Collections.disjoint(cpuFeatures(), List.of("AVX2", "NEON"));
    }

    public String name() {
        return name;
    }

    public Release release() {
        return release;
    }

    public Struct modelParams() {
        return modelParams;
    }

    public Struct contextParams() {
        return contextParams;
    }

    public NativeMessages messages() {
        return messages;
    }

    private static TierMemException unavailable(String message) {
        return new TierMemException(Reason.UNAVAILABLE, message);
    }
}
