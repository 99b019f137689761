package io.tiermem.bench;

import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** The best that mmap can do: dense weights are locked in memory, and the kernel is told of each chosen expert. */
final class AdviseHook implements GraphHook {
    private static final String CHOICE = "ffn_moe_topk-";
    private static final int MADV_WILLNEED = 3;
    private static final long PAGE = 4096;

    /** One call reads no more than the drive's read-ahead, so an expert is advised in pieces. */
    private static final long PIECE = 512 << 10;

    private final Map<String, List<GgmlTensor>> expertsByLayer = new HashMap<>();
    private long routingHash;

    AdviseHook(List<GgmlTensor> tensors) throws IOException {
        for (GgmlTensor tensor : tensors) {
            String name = tensor.name();
            if (name.contains("_exps.")) {
                expertsByLayer
                        .computeIfAbsent(name.split("\\.", -1)[1], _ -> new ArrayList<>())
                        .add(tensor);
            } else if (!name.equals("token_embd.weight")
                    && Kernel.call("mlock", tensor.data(), tensor.length(3) * tensor.stride(3)) != 0) {
                throw new IOException("cannot lock the dense weights in memory; raise ulimit -l");
            }
        }
        expertsByLayer.values().forEach(layer -> layer.sort(Comparator.comparingLong(GgmlTensor::data)));
    }

    @Override
    public boolean before(GgmlTensor node) {
        String name = node.name();
        return name.startsWith(CHOICE) && !name.contains(" ");
    }

    @Override
    public boolean after(GgmlTensor ids) {
        Set<Integer> chosen = new TreeSet<>();
        for (long token = 0; token < ids.length(1); token++) {
            for (long slot = 0; slot < ids.length(0); slot++) {
                chosen.add(ids.intAt(slot, token));
            }
        }
        routingHash = 31 * routingHash + chosen.hashCode();
        for (GgmlTensor matrix : expertsByLayer.getOrDefault(ids.name().substring(CHOICE.length()), List.of())) {
            for (int expert : chosen) {
                long start = matrix.data() + expert * matrix.stride(2);
                long end = start + matrix.stride(2);
                for (long at = start & -PAGE; at < end; at += PIECE) {
                    Kernel.madvise(at, Math.min(PIECE, end - at), MADV_WILLNEED);
                }
            }
        }
        return true;
    }

    /** Returns a hash of the choices since the last call. */
    long takeRoutingHash() {
        long hash = routingHash;
        routingHash = 0;
        return hash;
    }
}
