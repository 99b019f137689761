package io.tiermem.cli;

import static io.tiermem.planner.Units.number;
import static io.tiermem.planner.Units.size;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.planner.Assumptions;
import io.tiermem.planner.Estimate;
import io.tiermem.planner.Estimate.Placed;
import io.tiermem.planner.Kv;
import io.tiermem.planner.Model;
import io.tiermem.planner.Planner;
import io.tiermem.planner.Planner.Sweep;
import io.tiermem.planner.Units;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/**
 * What {@code plan} found, as text or JSON.
 *
 * @param batches the sizes that were asked for; the first is the headline
 * @param assumptions those that all configurations share
 */
record PlanReport(List<Configuration> configurations, List<Integer> batches, List<String> assumptions) {
    record Configuration(Planner planner, Sweep sweep) {
        Optional<Estimate> at(int batch) {
            return sweep.estimates().stream().filter(e -> e.batch() == batch).findFirst();
        }

        List<String> assumptions() {
            return Assumptions.ofHardware(planner.hardware(), planner.prices());
        }
    }

    /** Runs the planners. It throws if nothing fits; otherwise what does not fit is part of the report. */
    static PlanReport of(List<Planner> planners, List<Integer> batches, List<String> notes) {
        List<Configuration> all = planners.stream()
                .map(planner -> new Configuration(planner, planner.sweep(batches)))
                .toList();
        if (all.stream().allMatch(each -> each.sweep.estimates().isEmpty())) {
            throw new TierMemException(
                    TierMemException.Reason.NO_CAPACITY,
                    String.valueOf(all.getFirst().sweep.problem()));
        }
        Planner first = planners.getFirst();
        List<String> assumptions = new ArrayList<>(Assumptions.ofWork(first.model(), first.workload()));
        assumptions.addAll(notes);
        return new PlanReport(all, batches, assumptions);
    }

    ObjectNode toJson() {
        Planner first = configurations.getFirst().planner;
        ObjectNode result = JsonNodeFactory.instance.objectNode().put("emulated", true);
        result.put("model_bytes", first.model().bytes());
        result.put("parameters", first.model().parameters());
        result.put("active_parameters", Math.round(first.model().activeParameters()));
        Kv kv = first.model().kv();
        result.put("kv_bytes_per_token", kv.bytesPerToken());
        result.put("kv_bytes_per_token_past_window", kv.bytesPerTokenPastWindow());
        result.put("kv_window_bytes", kv.windowBytes());
        result.put("state_bytes", kv.stateBytes());
        result.put("context_tokens", first.workload().context());
        result.put("output_tokens", first.workload().output());
        configurations.getFirst().at(batches.getFirst()).ifPresent(estimate -> describe(estimate, result));
        assumptions.forEach(result.withArray("assumptions")::add);
        configurations.getFirst().assumptions().forEach(result.withArray("assumptions")::add);
        ArrayNode all = result.putArray("configurations");
        for (Configuration each : configurations) {
            ObjectNode entry =
                    all.addObject().put("name", each.planner.hardware().name());
            each.at(batches.getFirst()).ifPresent(estimate -> describe(estimate, entry));
            entry.put("problem", each.sweep.problem());
            each.assumptions().forEach(entry.putArray("assumptions")::add);
            ArrayNode sweep = entry.putArray("batches");
            each.sweep.estimates().forEach(estimate -> describe(estimate, sweep.addObject()));
        }
        return result;
    }

    private static void describe(Estimate estimate, ObjectNode out) {
        out.put("batch", estimate.batch())
                .put("seconds_per_step", estimate.secondsPerStep())
                .put("compute_seconds_per_step", estimate.computeSeconds())
                .put("stalled_seconds_per_step", estimate.stalledSeconds())
                .put("tokens_per_second", estimate.tokensPerSecond())
                .put("first_token_seconds", estimate.firstTokenSeconds())
                .put("bottleneck", estimate.bottleneck())
                .put("cost_per_hour", estimate.costPerHour())
                .put("cost_per_million_tokens", estimate.costPerMillionTokens())
                .put("kv_bytes", estimate.kvBytes())
                .put("hit_rate", estimate.hitRate())
                .put("page_bytes", estimate.pageSize());
        ObjectNode placement = out.putObject("placement");
        for (Placed placed : estimate.placement()) {
            placement
                    .putObject(Units.key(placed.tier()))
                    .put("bytes", placed.bytes())
                    .put("capacity_bytes", placed.capacity())
                    .put("read_bytes_per_step", placed.readPerStep());
        }
    }

    void print(PrintWriter out) {
        headline().print(out);
        out.println();
        out.println(parameters());
        for (Configuration each : configurations) {
            out.println();
            out.println(each.planner.hardware().name() + " (emulated)");
            if (batches.size() > 1 && !each.sweep.estimates().isEmpty()) {
                printSweep(each.sweep, out);
            }
            Stream.concat(Stream.ofNullable(each.sweep.problem()), each.assumptions().stream())
                    .forEach(line -> out.println("- " + line));
        }
        out.println();
        out.println("Assumptions");
        assumptions.forEach(line -> out.println("- " + Terminal.printable(line)));
    }

    /** Returns the figures that a user can compare with the model's card. */
    String parameters() {
        Model model = configurations.getFirst().planner.model();
        return "The model has " + Units.count((double) model.parameters()) + " parameters, of which "
                + Units.count(model.activeParameters()) + " are active for each token.";
    }

    Table headline() {
        var table = new Table();
        row(
                table,
                "Emulated, batch " + batches.getFirst(),
                each -> each.planner.hardware().name());
        for (Tier tier : Tier.values()) {
            bytes(table, "In " + Units.name(tier), tier, Placed::bytes);
            bytes(table, "  streamed each step", tier, Placed::readPerStep);
        }
        figure(table, "Seconds per step", e -> number(e.secondsPerStep()));
        figure(table, "  stalled", e -> Units.percent(e.stalledSeconds() / e.secondsPerStep()));
        figure(table, "Bottleneck", Estimate::bottleneck);
        figure(table, "Tokens/s", e -> number(e.tokensPerSecond()));
        figure(table, "Seconds to first token", e -> number(e.firstTokenSeconds()));
        if (headlines().anyMatch(e -> e.hitRate() > 0)) {
            figure(table, "Prefix hits", e -> Units.percent(e.hitRate()));
        }
        figure(table, "$ per hour", e -> number(e.costPerHour()));
        figure(table, "$ per million tokens", e -> number(e.costPerMillionTokens()));
        return table;
    }

    private Stream<Estimate> headlines() {
        return configurations.stream().flatMap(each -> each.at(batches.getFirst()).stream());
    }

    private void bytes(Table table, String label, Tier tier, ToLongFunction<Placed> which) {
        ToLongFunction<Estimate> bytes = estimate -> estimate.placement().stream()
                .filter(placed -> placed.tier() == tier)
                .mapToLong(which)
                .sum();
        if (headlines().anyMatch(estimate -> bytes.applyAsLong(estimate) > 0)) {
            figure(table, label, estimate -> size((double) bytes.applyAsLong(estimate)));
        }
    }

    private void figure(Table table, String label, Function<Estimate, String> cell) {
        row(table, label, each -> each.at(batches.getFirst()).map(cell).orElse("does not fit"));
    }

    private void row(Table table, String label, Function<Configuration, String> cell) {
        table.row(Stream.concat(Stream.of(label), configurations.stream().map(cell))
                .toArray(String[]::new));
    }

    private static void printSweep(Sweep sweep, PrintWriter out) {
        var table =
                new Table().row("Batch", "s/step", "Stalled", "Tokens/s", "First token, s", "$/M tokens", "Bottleneck");
        for (Estimate estimate : sweep.estimates()) {
            table.row(
                    String.valueOf(estimate.batch()),
                    number(estimate.secondsPerStep()),
                    Units.percent(estimate.stalledSeconds() / estimate.secondsPerStep()),
                    number(estimate.tokensPerSecond()),
                    number(estimate.firstTokenSeconds()),
                    number(estimate.costPerMillionTokens()),
                    estimate.bottleneck());
        }
        table.print(out);
    }
}
