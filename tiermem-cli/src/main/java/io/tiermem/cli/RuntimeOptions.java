package io.tiermem.cli;

import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options that shape the runtime, for every command that starts one. */
final class RuntimeOptions {
    @Option(
            names = "--dram",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description =
                    "The DRAM budget, such as 160MiB or 8G. Default: half of the memory, or more for a large GGUF model.")
    @Nullable
    Long dram;

    @Option(
            names = "--cxl",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "Adds a CXL tier with this budget. Default: none, half of a named node, or a whole device.")
    @Nullable
    Long cxl;

    @Mixin
    CxlPlace place = new CxlPlace();

    TieredMemory start() {
        var builder = TierMem.builder();
        if (dram != null) {
            builder.dram(dram);
        }
        if (cxl != null) {
            builder.cxl(cxl);
        }
        if (place.node != null) {
            builder.cxlNode(place.node);
        }
        if (place.device != null) {
            builder.cxlDevice(place.device);
        }
        return builder.build();
    }
}
