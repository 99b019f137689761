package io.tiermem.bench;

import io.tiermem.bench.Users.Round;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The same users on llama-server and on tiermem. Both must give the counting model's tokens, and so its routing. */
record Contest(Servers servers, Path peer, Path countingModel, Users users, Report report) {
    /** Room for keys, values and work buffers, beside a model that fits. */
    private static final long ROOM = 512 << 20;

    void whenItFits() throws IOException, InterruptedException {
        long modelBytes = Files.size(countingModel);
        Round theirs = run(servers.peer(peer, countingModel, true), "fits_llama_server");
        Round ours = run(servers.tiermem(countingModel, modelBytes + modelBytes / 4 + ROOM), "fits");
        report.atMost("fits_time_over_llama_server", ours.seconds() / theirs.seconds(), 1.05);
    }

    void underBalloon(long budget) throws IOException, InterruptedException {
        Round theirs = run(servers.peer(peer, countingModel, false), "users_llama_server");
        Round ours = run(servers.tiermem(countingModel, budget), "users");
        report.atLeast("speedup_over_llama_server", theirs.seconds() / ours.seconds(), 3);
    }

    private Round run(Server server, String name) throws IOException, InterruptedException {
        try (server) {
            report.put(name + "_ready_seconds", server.readySeconds);
            report.put(name + "_warm_up_seconds", users.warmUp(server).seconds());
            Round round = users.together(server);
            users.requireCounted(round);
            round.put(report, name);
            return round;
        }
    }
}
