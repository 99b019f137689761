package io.tiermem.valkey;

import io.lettuce.core.protocol.CommandType;
import io.tiermem.api.extension.BlockKey;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Counts a chain's leading blocks, a batch for each round trip. It asks for a block's last stripe only, so a block that
 * has lost another seems to be there until it is read.
 */
record Lookup(Format format, List<BlockKey> chain) {
    private static final int FIRST_BATCH = 256;
    private static final int LARGEST_BATCH = 4096;

    CompletableFuture<Integer> start(Servers servers) {
        var found = new CompletableFuture<Integer>();
        ask(servers, 0, FIRST_BATCH, found);
        return found;
    }

    private void ask(Servers servers, int from, int batch, CompletableFuture<Integer> found) {
        if (from == chain.size()) {
            found.complete(from);
            return;
        }
        int to = Math.min(from + batch, chain.size());
        var replies = new ArrayList<CompletableFuture<Long>>();
        for (BlockKey key : chain.subList(from, to)) {
            replies.add(servers.count(CommandType.EXISTS, format.name(key, format.stripes() - 1)));
        }
        var _ = CompletableFuture.allOf(replies.toArray(CompletableFuture<?>[]::new))
                .whenComplete((_, failure) -> {
                    int count = from + leading(replies);
                    if (count == to) {
                        ask(servers, to, Math.min(4 * batch, LARGEST_BATCH), found);
                    } else if (count == 0 && failure != null) {
                        found.completeExceptionally(failure);
                    } else {
                        found.complete(count);
                    }
                });
    }

    private static int leading(List<CompletableFuture<Long>> replies) {
        return (int) replies.stream()
                .takeWhile(reply -> !reply.isCompletedExceptionally() && reply.join() > 0)
                .count();
    }
}
