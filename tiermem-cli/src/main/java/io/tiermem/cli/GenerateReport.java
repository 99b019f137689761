package io.tiermem.cli;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.Sizes;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The result of a generation, for scripts and for people. */
final class GenerateReport {
    private final int[] prompt;
    private final int[] answer;
    private final int cachedPromptTokens;
    private final String text;
    private final boolean reachedLimit;
    private final long modelBytes;
    private final TokenMeter meter;
    private final ExpertFigures experts;

    GenerateReport(
            int[] prompt,
            Generator.Answer answer,
            String text,
            boolean reachedLimit,
            long modelBytes,
            TokenMeter meter,
            ExpertFigures experts) {
        this.prompt = prompt;
        this.answer = answer.tokens();
        this.cachedPromptTokens = answer.cachedPromptTokens();
        this.text = text;
        this.reachedLimit = reachedLimit;
        this.modelBytes = modelBytes;
        this.meter = meter;
        this.experts = experts;
    }

    String text() {
        return text;
    }

    TokenMeter meter() {
        return meter;
    }

    ExpertFigures experts() {
        return experts;
    }

    ObjectNode toJson() {
        ObjectNode json = JsonNodeFactory.instance.objectNode().put("text", text);
        Arrays.stream(answer).forEach(json.putArray("token_ids")::add);
        Arrays.stream(prompt).forEach(json.putArray("prompt_token_ids")::add);
        json.put("cached_prompt_tokens", cachedPromptTokens)
                .put("model_bytes", modelBytes)
                .put("first_token_seconds", meter.firstTokenSeconds())
                .put("seconds_per_token", meter.secondsPerToken())
                .put("bytes_read_per_token", meter.bytesReadPerToken())
                .put("stalled_seconds", meter.stalledSeconds())
                .put("expert_hit_rate", experts.hitRate());
        ObjectNode tiers = json.putObject("tiers");
        Stats stats = meter.stats();
        if (stats != null) {
            for (Tier tier : tiersOf(stats)) {
                tiers.putObject(tier.name().toLowerCase(Locale.ROOT))
                        .put("bytes", stats.used(tier))
                        .put("peak_bytes", stats.peak(tier))
                        .put("budget_bytes", stats.budget(tier));
            }
        }
        return json;
    }

    Table toTable() {
        var table = new Table();
        Stats stats = meter.stats();
        table.row("Model", Sizes.format(modelBytes) + (stats == null ? ", on mmap" : ""));
        if (stats != null) {
            for (Tier tier : tiersOf(stats)) {
                long budget = stats.budget(tier);
                table.row(
                        "In " + (tier == Tier.NVME ? "files" : tier),
                        Sizes.format(stats.used(tier))
                                + (budget > 0 ? ", of a budget of " + Sizes.format(budget) : ""));
            }
        }
        Long bytes = meter.bytesReadPerToken();
        if (bytes != null) {
            table.row("Read per token", Sizes.format(bytes));
        }
        Double hitRate = experts.hitRate();
        if (hitRate != null) {
            table.row("Expert hit rate", format("%.1f%%", 100 * hitRate));
        }
        Double stalled = meter.stalledSeconds();
        if (stalled != null) {
            table.row("Time stalled", format("%.2f s of %.2f s", stalled, meter.seconds()));
        }
        if (cachedPromptTokens > 0) {
            table.row("From the KV cache", cachedPromptTokens + " of the prompt's " + prompt.length + " tokens");
        }
        table.row("Tokens", answer.length + (reachedLimit ? ", the limit of --tokens" : ""));
        Double seconds = meter.firstTokenSeconds();
        if (seconds != null) {
            table.row("First token", format("%.2f s", seconds));
        }
        Double perToken = meter.secondsPerToken();
        if (perToken != null) {
            table.row("Speed", format("%.2f tokens/s", 1 / perToken));
        }
        return table;
    }

    static List<Tier> tiersOf(Stats stats) {
        return Arrays.stream(Tier.values())
                .filter(tier -> stats.budget(tier) > 0 || stats.peak(tier) > 0)
                .toList();
    }

    private static String format(String pattern, Double... values) {
        return String.format(Locale.ROOT, pattern, (Object[]) values);
    }
}
