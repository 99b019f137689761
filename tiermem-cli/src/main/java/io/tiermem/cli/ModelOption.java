package io.tiermem.cli;

import picocli.CommandLine.Option;

/** The model of the commands that run one. */
final class ModelOption {
    @Option(
            names = "--model",
            paramLabel = "MODEL",
            description =
                    "A folder, a GGUF file, owner/repo[:QUANT] on the hub, a model of Ollama's, demo or demo-moe. Default: ${DEFAULT-VALUE}")
    String name = "HuggingFaceTB/SmolLM2-135M-Instruct";
}
