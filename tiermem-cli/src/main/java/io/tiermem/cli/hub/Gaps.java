package io.tiermem.cli.hub;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The optional files that a cached snapshot lacks. A client fetches only the files that it is asked for, so a snapshot
 * alone does not tell a file that was left out from one that the repository never had.
 *
 * @param missing the files that the repository is known to have
 * @param unknown the files about which only the hub can tell
 */
record Gaps(Snapshot snapshot, List<String> missing, List<String> unknown) {
    static Gaps of(HubCache cache, Snapshot snapshot) {
        List<String> lacking = Snapshot.OPTIONAL.stream()
                .filter(name -> !snapshot.has(name) && snapshot.wouldRead(name))
                .toList();
        if (lacking.isEmpty()) {
            return new Gaps(snapshot, List.of(), List.of());
        }
        Optional<List<String>> tree = cache.tree(snapshot.commit());
        List<String> missing = lacking.stream()
                .filter(name -> tree.orElse(List.of()).contains(name) || lostItsBlob(snapshot.folder(), name))
                .toList();
        List<String> unknown = lacking.stream()
                .filter(name -> tree.isEmpty() && !missing.contains(name) && !cache.isAbsent(snapshot.commit(), name))
                .toList();
        return new Gaps(snapshot, missing, unknown);
    }

    List<String> all() {
        return Stream.concat(missing.stream(), unknown.stream()).toList();
    }

    /** Says what the snapshot lacks or may lack, unless all signs are that it is complete. */
    Optional<String> warning() {
        if (!missing.isEmpty()) {
            return Optional.of("is incomplete: it lacks " + String.join(" and ", missing));
        }
        // Most models keep their template in the tokenizer's settings, and then have no file for it.
        List<String> doubtful = unknown.stream()
                .filter(name -> !(name.equals(Snapshot.TEMPLATE) && snapshot.hasTemplateInSettings()))
                .toList();
        return doubtful.isEmpty()
                ? Optional.empty()
                : Optional.of("may be incomplete: it has no " + String.join(" or ", doubtful)
                        + ", which would change the prompt or where answers end");
    }

    private static boolean lostItsBlob(Path folder, String name) {
        return Files.isSymbolicLink(folder.resolve(name));
    }
}
