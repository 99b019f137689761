package io.tiermem.planner;

import io.tiermem.planner.Block.Matrix;
import io.tiermem.planner.Block.Role;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/** Counts a decoder's text model from its {@code config.json}. Norms, biases and draft layers are left out. */
final class ConfigShapes {
    private ConfigShapes() {}

    /** Returns the model with so many bits for each weight, or with its own if that is 0. */
    static Model model(ModelConfig config, double bitsPerWeight) {
        var blocks = new ArrayList<Block>();
        for (int layer = 0; layer < config.layers(); layer++) {
            blocks.add(layer(config.ofLayer(layer)));
        }
        blocks.add(tablesAndHead(config));
        return sum(
                config,
                blocks,
                bitsPerWeight > 0 ? matrix -> matrix.size() * bitsPerWeight / 8 : new Quantization(config)::bytes);
    }

    private static Block layer(ModelConfig config) {
        var block = new Block("layers." + config.layer() + ".");
        LayerType type = LayerType.of(config);
        switch (type) {
            case FULL, SLIDING, CHUNKED -> Attention.add(config, type, block);
            case RECURRENT -> RecurrentMixers.add(config, block);
            case HYBRID -> {
                Attention.add(config, type, block);
                RecurrentMixers.add(config, block);
            }
            case DENSE_ONLY, EXPERTS_ONLY -> {}
        }
        FeedForward.add(config, type, block);
        // The small Gemmas give each layer an embedding of its own, and Gemma 3n a low-rank bypass.
        double ownInput = config.count(0, "hidden_size_per_layer_input");
        block.linear("per_layer_input_gate", config.hidden(), ownInput);
        block.linear("per_layer_projection", ownInput, config.hidden());
        block.linear("laurel", config.hidden(), 2 * config.count(0, "laurel_rank"));
        return block;
    }

    private static Block tablesAndHead(ModelConfig config) {
        var block = new Block("");
        double hidden = config.hidden();
        double words = config.required("vocab_size", "padded_vocab_size");
        double width = config.count(hidden, "word_embed_proj_dim");
        if (config.is("tie_word_embeddings", "tie_embedding")) {
            block.add("embed_tokens", Role.TIED_TABLE, width, words);
        } else {
            block.add("embed_tokens", Role.TABLE, width, words);
            block.add("lm_head", Role.HEAD, width, words);
        }
        if (width != hidden) {
            block.linear("project_in_and_out", hidden, 2 * width);
        }
        if (config.is("positionTable")) {
            block.add("embed_positions", Role.TABLE, hidden, config.count(0, "n_positions", "max_position_embeddings"));
        }
        double layerInputs = config.layers() * config.count(0, "hidden_size_per_layer_input");
        block.add("embed_tokens_per_layer", Role.TABLE, layerInputs, config.count(words, "vocab_size_per_layer_input"));
        block.linear("per_layer_model_projection", hidden, layerInputs);
        block.linear("altup_projections", hidden, 2 * (config.count(1, "altup_num_inputs") - 1) * hidden);
        return block;
    }

    private static Model sum(ModelConfig config, List<Block> blocks, ToDoubleFunction<Matrix> bytesOf) {
        int experts = config.experts();
        int chosen = config.expertsChosen();
        var steps = new ArrayList<Model.Step>();
        double bytes = 0;
        double parameters = 0;
        double active = 0;
        for (Block block : blocks) {
            double shared = 0;
            double routed = 0;
            for (Matrix matrix : block.matrices) {
                double each = matrix.size() > 0 ? bytesOf.applyAsDouble(matrix) : 0;
                int copies = matrix.role() == Role.EXPERT ? experts : 1;
                bytes += copies * each;
                parameters += copies * matrix.size();
                if (matrix.role() == Role.EXPERT) {
                    routed += copies * each;
                    active += chosen * matrix.size();
                } else if (matrix.role() != Role.TABLE) {
                    shared += each;
                    active += matrix.size();
                }
            }
            steps.add(new Model.Step((long) shared, (long) routed));
        }
        if (parameters > 1e15) {
            throw config.invalid("describes more than a million billion parameters");
        }
        var kv = new Kv(
                blocks.stream().flatMap(block -> block.kv.stream()).toList(),
                blocks.stream().mapToLong(block -> block.stateBytes).sum());
        return new Model((long) bytes, steps, (long) parameters, active, kv, experts, chosen).denseIfNoExperts();
    }
}
