package io.tiermem.cli.hub;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/** The paths of all files on a repository's main branch, and its commit. The paths are the hub's word, unchecked. */
record Listing(String commit, List<String> files) {
    /** Reads the hub's description of a model, or returns nothing if this is something else. */
    static Optional<Listing> parse(byte[] json) {
        try {
            JsonNode model = new ObjectMapper().readTree(json);
            String commit = model.path("sha").asText();
            List<String> files = model.path("siblings")
                    .valueStream()
                    .map(file -> file.path("rfilename").asText())
                    .toList();
            return HubCache.isCommit(commit) ? Optional.of(new Listing(commit, files)) : Optional.empty();
        } catch (IOException _) {
            return Optional.empty();
        }
    }
}
