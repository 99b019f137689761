package io.tiermem.chat;

import com.hubspot.jinjava.Jinjava;
import com.hubspot.jinjava.JinjavaConfig;
import com.hubspot.jinjava.LegacyOverrides;
import com.hubspot.jinjava.interpret.RenderResult;
import com.hubspot.jinjava.interpret.TemplateError;
import io.tiermem.api.TierMemException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A model's Jinja chat template. Jlama's renderer is no use here: it drops the first token and hides errors. */
public record ChatTemplate(String origin, String source, String beginToken, String endToken) {
    /** Returns a conversation, up to where the answer starts. */
    public String render(List<Map<String, String>> messages) {
        var jinja = new Jinjava(JinjavaConfig.newBuilder()
                .withTrimBlocks(true)
                .withLstripBlocks(true)
                .withNestedInterpretationEnabled(false) // The message is text, even if it looks like a template.
                .withLegacyOverrides(LegacyOverrides.newBuilder()
                        .withParseWhitespaceControlStrictly(true)
                        .withUseTrimmingForNotesAndExpressions(true)
                        .withUseNaturalOperatorPrecedence(true)
                        .build())
                .build());
        Map<String, Object> variables = new HashMap<>();
        variables.put("messages", messages);
        variables.put("add_generation_prompt", true);
        variables.put("bos_token", beginToken);
        variables.put("eos_token", endToken);
        // Jinja drops a template's last line break.
        RenderResult result = jinja.renderForResult(source.replace("\r\n", "\n").replaceFirst("\n\\z", ""), variables);
        for (TemplateError error : result.getErrors()) {
            if (error.getSeverity() == TemplateError.ErrorType.FATAL) {
                throw new TierMemException(
                        TierMemException.Reason.BAD_INPUT,
                        "the chat template in " + origin + " fails at line " + error.getLineno() + " ("
                                + error.getMessage() + "); correct it, or remove it and format the prompt yourself");
            }
        }
        return result.getOutput();
    }
}
