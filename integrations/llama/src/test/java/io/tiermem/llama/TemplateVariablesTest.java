package io.tiermem.llama;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.llama.internal.generated.GgufWriter;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A GGUF file's template gets what transformers would give it. */
class TemplateVariablesTest {
    @TempDir
    Path folder;

    @Test
    void toolsAreNoneAndTheTemplateKeepsItsOwnDefaults() throws IOException {
        String template = "{{ tools }},{{ documents }},{{ enable_thinking is defined }},{{ date_string | default(7) }}";
        assertThat(prompt(ModelKind.PLAIN.describe(), template)).isEqualTo("▁None,None,False,7");
    }

    @Test
    void theSpecialTokensThatTheFileNamesAreDefined() throws IOException {
        GgufWriter gguf = ModelKind.PLAIN.describe().put("tokenizer.ggml.padding_token_id", 3);
        String template = "{{ pad_token[2:-2] }},{{ eos_token[1:] }},{{ mask_token is defined }}";
        assertThat(prompt(gguf, template)).isEqualTo("▁system,/s>,False");
    }

    @Test
    void theNameOfATemplateDoesNotBecomeThePrompt() {
        assertThatThrownBy(() -> prompt(ModelKind.PLAIN.describe(), "llama3"))
                .hasMessageContainingAll("model.gguf", "plain text");
    }

    private String prompt(GgufWriter gguf, String template) throws IOException {
        var _ = Libraries.best();
        Path file = gguf.put("tokenizer.chat_template", template).write(folder.resolve("model.gguf"));
        try (var memory = TierMem.builder().dram("12MiB").build();
                var model = LlamaModel.load(memory, file)) {
            return model.decode(model.encode("Hi"));
        }
    }
}
