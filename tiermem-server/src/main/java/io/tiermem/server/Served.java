package io.tiermem.server;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.LanguageModel;
import java.time.Instant;

/** The model that a server answers with, and the runtime that holds it. */
record Served(String name, LanguageModel model, TieredMemory memory, Instant since) {
    /** Describes the model as {@code /v1/models} does. Clients look for its context under vLLM's name. */
    ObjectNode toJson() {
        return JsonNodeFactory.instance
                .objectNode()
                .put("id", name)
                .put("object", "model")
                .put("created", since.getEpochSecond())
                .put("owned_by", "tiermem")
                .put("max_model_len", model.contextLength());
    }
}
