package io.tiermem.llama.internal.ffi;

import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The releases of llama.cpp whose structs are known. To add one, copy the two parameter structs from its {@code
 * llama.h}, with a few of their defaults, and give {@code LayoutTest} its headers.
 *
 * <p>A library is recognized by its ggml version and by those defaults. Its commit is no help, since packagers' builds
 * report their own.
 */
public enum Release {
    F5E6915(
            "f5e6915",
            "1.0.0",
            // The modes are LLAMA_LOAD_MODE_MMAP and DIRECT_IO. Lazy tensors would be advised into the page cache.
            Map.of("load_mode", 1L, "lazy_mode", 0L),
            Map.of("load_mode", 4L, "lazy_mode", 0L),
            """
            ptr devices; ptr tensor_buft_overrides; int n_gpu_layers = -1; int split_mode = 1; int load_mode = -1;
            int lazy_mode = 1; int main_gpu = 0; ptr tensor_split = 0; ptr progress_callback = 0;
            ptr progress_callback_user_data; ptr kv_overrides = 0; bool vocab_only = 0; bool check_tensors = 0;
            bool use_extra_bufts = 1; bool no_host = 0; bool no_alloc = 0; bool load_mtp = 0;
            """,
            """
            int n_ctx = 512; int n_batch = 2048; int n_ubatch = 512; int n_seq_max = 1; int n_rs_seq;
            int n_outputs_max = 0; int n_outputs_max_per_seq = 1; int n_threads = 4; int n_threads_batch = 4;
            int ctx_type; int rope_scaling_type = -1; int pooling_type; int attention_type; int flash_attn_type = -1;
            float rope_freq_base = 0; float rope_freq_scale; float yarn_ext_factor; float yarn_attn_factor;
            float yarn_beta_fast; float yarn_beta_slow = -1; int yarn_orig_ctx = 0; ptr cb_eval = 0;
            ptr cb_eval_user_data = 0; int type_k = 1; int type_v = 1; long moe_cache_size = 0;
            float moe_cache_cpu_share; ptr abort_callback; ptr abort_callback_data; bool embeddings = 0;
            bool offload_kqv = 1; bool no_perf = 1; bool op_offload = 1; bool swa_full = 1; bool kv_unified = 0;
            ptr samplers; long n_samplers; ptr ctx_other = 0;
            """),
    B9222(
            "b9222",
            "0.12.0",
            Map.of("use_mmap", 1L, "use_direct_io", 0L),
            Map.of("use_mmap", 0L, "use_direct_io", 1L),
            """
            ptr devices; ptr tensor_buft_overrides; int n_gpu_layers = -1; int split_mode = 1; int main_gpu = 0;
            ptr tensor_split = 0; ptr progress_callback = 0; ptr progress_callback_user_data; ptr kv_overrides = 0;
            bool vocab_only = 0; bool use_mmap = 1; bool use_direct_io = 0; bool use_mlock = 0; bool check_tensors = 0;
            bool use_extra_bufts = 1; bool no_host = 0; bool no_alloc = 0;
            """,
            """
            int n_ctx = 512; int n_batch = 2048; int n_ubatch = 512; int n_seq_max = 1; int n_rs_seq = 0;
            int n_threads = 4; int n_threads_batch = 4; int ctx_type = 0; int rope_scaling_type = -1; int pooling_type;
            int attention_type; int flash_attn_type = -1; float rope_freq_base = 0; float rope_freq_scale;
            float yarn_ext_factor; float yarn_attn_factor; float yarn_beta_fast; float yarn_beta_slow = -1;
            int yarn_orig_ctx = 0; float defrag_thold = -1; ptr cb_eval = 0; ptr cb_eval_user_data = 0; int type_k = 1;
            int type_v = 1; ptr abort_callback; ptr abort_callback_data; bool embeddings = 0; bool offload_kqv = 1;
            bool no_perf = 1; bool op_offload = 1; bool swa_full = 1; bool kv_unified = 0; ptr samplers;
            long n_samplers = 0;
            """);

    /** These structs are the same in all the releases. */
    public static final Struct BATCH = new Struct(
            "llama_batch", "int n_tokens; ptr token; ptr embd; ptr pos; ptr n_seq_id; ptr seq_id; ptr logits;");

    public static final Struct CANDIDATE = new Struct("llama_token_data", "int id; float logit; float p;");

    public static final Struct CANDIDATES =
            new Struct("llama_token_data_array", "ptr data; long size; long selected; bool sorted;");

    public static final Struct THREAD_POOL = new Struct(
            "ggml_threadpool_params",
            "bool cpumask[512]; int n_threads; int prio; int poll; bool strict_cpu; bool paused;");

    public static final Struct TENSOR = new Struct("ggml_tensor", """
            int type; ptr buffer; long ne[4]; long nb[4]; int op; int op_params[16]; int flags; ptr src[10];
            ptr view_src; long view_offs; ptr data; bool name[64]; ptr extra; bool padding[8];
            """);

    private final String label;
    private final String ggmlVersion;

    @SuppressWarnings("ImmutableEnumChecker") // Map.of makes it immutable.
    private final Map<String, Long> plainMapping;

    @SuppressWarnings("ImmutableEnumChecker")
    private final Map<String, Long> directReading;

    private final String modelFields;
    private final String contextFields;

    Release(
            String label,
            String ggmlVersion,
            Map<String, Long> plainMapping,
            Map<String, Long> directReading,
            String modelFields,
            String contextFields) {
        this.label = label;
        this.ggmlVersion = ggmlVersion;
        this.plainMapping = plainMapping;
        this.directReading = directReading;
        this.modelFields = modelFields;
        this.contextFields = contextFields;
    }

    String ggmlVersion() {
        return ggmlVersion;
    }

    /** Returns the model parameters that make the loader map its files and do nothing else with them. */
    public Map<String, Long> plainMapping() {
        return plainMapping;
    }

    /** Returns the model parameters that make the loader read its files into memory of its own. */
    public Map<String, Long> directReading() {
        return directReading;
    }

    /** Returns the attention mask's bytes for each cell and token. The older release builds it in F32 and copies it to F16. */
    public int maskBytes() {
        return this == B9222 ? 6 : 2;
    }

    /** Returns whether {@code llama_sampler_init_penalties} has this as its first parameter. */
    public boolean penaltiesTakeVocabularySize() {
        return this != B9222;
    }

    public Struct modelParams() {
        return new Struct("llama_model_params", modelFields);
    }

    public Struct contextParams() {
        return new Struct("llama_context_params", contextFields);
    }

    static String supported() {
        return Stream.of(values())
                .map(release -> release + " (ggml " + release.ggmlVersion + ")")
                .collect(Collectors.joining(" and "));
    }

    @Override
    public String toString() {
        return label;
    }
}
