package io.tiermem.llama.internal.batch;

import io.tiermem.inference.internal.Audience;
import io.tiermem.inference.internal.Job;
import io.tiermem.llama.internal.ffi.Batch;
import io.tiermem.llama.internal.ffi.ModelFacts;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/** Runs conversations together, a step at a time, until none is left. A step reads each weight once for all of them. */
final class RunningBatch {
    /** While answers are streaming, a step takes at most this many tokens of prompts, so that they keep streaming. */
    private static final int PROMPT_TOKENS_BESIDE_ANSWERS = 128;

    /** A request waits for another to compute their common prefix only if that is at least this long. */
    private static final int LEAST_COMMON_PREFIX = 64;

    private final Roster roster;
    private final Workspace workspace;
    private final StateStore states;
    private final int stepTokens;
    private final ModelFacts model;

    /** One conversation's tokens in a step, and the index of the last in the batch. */
    private record Part(Conversation conversation, int tokens, int index, boolean scored, boolean pauses) {}

    RunningBatch(Roster roster, Workspace workspace, StateStore states, int stepTokens, ModelFacts model) {
        this.roster = roster;
        this.workspace = workspace;
        this.states = states;
        this.stepTokens = stepTokens;
        this.model = model;
    }

    /** Runs until no request is running or waiting. If a step fails, all that have started fail with it. */
    void run() {
        try {
            while (step()) {}
        } catch (RuntimeException | Error e) {
            for (Conversation conversation : roster.all()) {
                conversation.job.fail(e);
                conversation.close();
            }
        }
    }

    private boolean step() {
        roster.all().stream()
                .filter(conversation -> !conversation.job.wantsMore())
                .forEach(this::retire);
        roster.arrange(job -> new Conversation(job, model));
        List<Conversation> active = roster.active();
        boolean answeredFromCache = false;
        for (Conversation conversation : active) {
            if (!conversation.placed() && conversation.job.wantsMore() && !waitsForPrefix(conversation, active)) {
                answeredFromCache |= load(conversation);
            }
        }
        // A token that came from stored logits has no cell yet, so the roster must look again first.
        if (!answeredFromCache) {
            decode(active.stream()
                    .filter(conversation -> conversation.placed() && conversation.job.wantsMore())
                    .toList());
        }
        return !active.isEmpty();
    }

    private void retire(Conversation conversation) {
        roster.retire(conversation);
        conversation.close();
    }

    /** Returns whether another conversation will soon have cached a long prefix of this one's, which is not cached yet. */
    private boolean waitsForPrefix(Conversation conversation, List<Conversation> active) {
        return !states.equals(StateStore.NONE)
                && !conversation.begun
                && active.stream()
                        .filter(other -> other.placed() && other.computed < other.job.promptLength())
                        .anyMatch(other -> {
                            int saved = commonPrefix(conversation.job, other.job) - other.restored;
                            int awaited = other.job.promptLength() - other.restored;
                            return saved >= Math.max(LEAST_COMMON_PREFIX, awaited / 2);
                        });
    }

    /** Returns the length of what two prompts have in common and may share. */
    private static int commonPrefix(Job first, Job second) {
        Audience audience = first.audience();
        int most = Math.min(first.promptLength(), second.promptLength());
        if (!audience.tenant().equals(second.audience().tenant())) {
            most = Math.min(most, audience.publicTokens());
        }
        int mismatch = Arrays.mismatch(first.tokens(0, most), second.tokens(0, most));
        return mismatch < 0 ? most : mismatch;
    }

    /** Gives a conversation its place and its cached state, and returns whether the cache also gave its next token. */
    private boolean load(Conversation conversation) {
        int length = conversation.job.length();
        workspace.place(conversation);
        conversation.computed =
                states.restore(workspace.context(), conversation, logits -> choose(conversation, logits));
        conversation.restored = conversation.computed;
        if (!conversation.begun) {
            conversation.begun = true;
            conversation.job.foundInCache(conversation.computed);
        }
        return conversation.computed == length;
    }

    private void decode(List<Conversation> conversations) {
        var batch = new Batch();
        List<Part> parts = new ArrayList<>();
        // For a recurrent model, llama.cpp passes over the weights again unless the sequence numbers count up.
        conversations.stream()
                .filter(conversation -> !conversation.prefilling())
                .sorted(Comparator.comparingInt(conversation -> conversation.sequence))
                .forEach(conversation -> parts.add(add(batch, conversation, 1)));
        int decoding = batch.size();
        // Prompts share the rest of the step evenly, and what a short one leaves goes to the longer ones.
        List<Conversation> prompts = conversations.stream()
                .filter(Conversation::prefilling)
                .sorted(Comparator.comparingInt(Conversation::pending))
                .toList();
        int end = decoding == 0 ? stepTokens : Math.min(stepTokens, decoding + PROMPT_TOKENS_BESIDE_ANSWERS);
        for (int i = 0; i < prompts.size(); i++) {
            parts.add(add(batch, prompts.get(i), Math.max(1, (end - batch.size()) / (prompts.size() - i))));
        }
        if (batch.size() > 0) {
            workspace.decode(batch, decoding);
            parts.forEach(this::advance);
            parts.forEach(this::save); // This comes second, so that no token waits for it.
        }
    }

    private Part add(Batch batch, Conversation conversation, int mostTokens) {
        int from = conversation.computed;
        int pause = states.nextPause(conversation);
        int tokens = Math.min(Math.min(conversation.pending(), mostTokens), pause - from);
        boolean scored = tokens == conversation.pending();
        int index = batch.add(conversation.sequence, from, conversation.job.tokens(from, from + tokens), scored);
        return new Part(conversation, tokens, index, scored, from + tokens == pause);
    }

    private void advance(Part part) {
        Conversation conversation = part.conversation;
        conversation.computed += part.tokens;
        if (part.scored) {
            choose(conversation, workspace.context().logits(part.index));
        }
    }

    private static void choose(Conversation conversation, MemorySegment logits) {
        try {
            conversation.choose(logits);
        } catch (RuntimeException e) {
            conversation.job.fail(e); // The context is sound, so the others go on.
        }
    }

    private void save(Part part) {
        Conversation conversation = part.conversation;
        if (part.pauses) {
            states.savePause(workspace.context(), conversation);
        } else if (part.scored && conversation.computed == conversation.job.promptLength()) {
            states.savePrompt(
                    workspace.context(), conversation, workspace.context().logits(part.index));
        }
    }
}
