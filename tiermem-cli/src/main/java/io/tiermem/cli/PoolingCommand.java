package io.tiermem.cli;

import static io.tiermem.planner.Units.number;
import static io.tiermem.planner.Units.percent;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.planner.Pooling;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Compares tenants that share a memory with tenants that each have a fixed part of it. */
@Command(name = "pooling", description = "Compare a pool with fixed shares, by emulation.", sortOptions = false)
final class PoolingCommand implements Runnable {
    private final Terminal terminal;

    @Option(names = "--tenants", paramLabel = "N", converter = Values.Count.class, description = "Default: 8.")
    int tenants = 8;

    @Option(
            names = "--base",
            paramLabel = "SHARE",
            converter = Values.Share.class,
            description = "The share of its peak that a tenant holds between bursts. Default: 0.4.")
    double base = 0.4;

    @Option(
            names = "--busy",
            paramLabel = "SHARE",
            converter = Values.Share.class,
            description = "The share of the time that a tenant is at its peak. Default: 0.25.")
    double busy = 0.25;

    @Option(
            names = "--together",
            paramLabel = "SHARE",
            converter = Values.Share.class,
            description = "The share of the time that a tenant follows a common schedule. Default: 0.")
    double together;

    @Option(names = "--seed", paramLabel = "N", description = "Fixes the demand. Default: 1.")
    long seed = 1;

    @Mixin
    JsonOption json = new JsonOption();

    PoolingCommand(Terminal terminal) {
        this.terminal = terminal;
    }

    @Override
    public void run() {
        Pooling.Result result = Pooling.compare(new Pooling.Demand(tenants, base, busy, together, seed));
        if (json.on) {
            terminal.printJson(toJson(result));
        } else {
            print(result);
        }
    }

    private List<String> assumptions() {
        return List.of(
                "Emulated: the production runtime's tenants, over " + Pooling.PERIODS + " periods of demand from seed "
                        + seed + ". Memory is given as a share of the sum of their peaks.",
                "Each of " + tenants + " tenants holds " + percent(base) + " of its peak, and all of it in "
                        + percent(busy) + " of the periods. It follows a common schedule in " + percent(together)
                        + " of them, and frees what a burst took.",
                "It writes its pages at random. An access pages if it reads from scratch, and memory is enough when "
                        + percent(Pooling.ENOUGH) + " or fewer do.",
                "Shares are equal. The pool guarantees them too, lends what is unused, and is as fast as local memory.");
    }

    private ObjectNode toJson(Pooling.Result result) {
        ObjectNode out = JsonNodeFactory.instance
                .objectNode()
                .put("emulated", true)
                .put("mean_demand", result.meanDemand())
                .put("fixed_capacity", result.fixedNeeds())
                .put("pooled_capacity", result.pooledNeeds())
                .put("capacity_saved", result.saving());
        for (Pooling.Paging row : result.paging()) {
            out.withArray("paging")
                    .addObject()
                    .put("capacity", row.capacity())
                    .put("fixed", row.fixed())
                    .put("pooled", row.pooled())
                    .put("cut", row.cut());
        }
        assumptions().forEach(out.putArray("assumptions")::add);
        return out;
    }

    private void print(Pooling.Result result) {
        var table = new Table()
                .row("Emulated", "Fixed shares", "Pool", "Saved")
                .row(
                        "Memory needed",
                        exact(result.fixedNeeds()),
                        exact(result.pooledNeeds()),
                        percent(result.saving()));
        for (Pooling.Paging row : result.paging()) {
            table.row(
                    "Paging with " + percent(row.capacity()),
                    exact(row.fixed()),
                    exact(row.pooled()),
                    percent(row.cut()));
        }
        table.row("Mean demand", exact(result.meanDemand())).print(terminal.out());
        terminal.out().println();
        terminal.out().println("Assumptions");
        assumptions().forEach(line -> terminal.out().println("- " + line));
    }

    private static String exact(double share) {
        return number(100 * share) + "%";
    }
}
