package io.tiermem.inference;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A prompt, and how to answer it. It is immutable: each {@code with} method returns a copy, or throws a {@link
 * TierMemException} for a value out of range. By default the answer is greedy and may fill the context.
 *
 * <p>Sampling applies the penalties, top-k, top-p, min-p and the temperature, in that order. Penalties count the tokens
 * of the answer so far.
 */
public final class Request {
    private final @Nullable List<Map<String, String>> messages;
    private final @Nullable String text;
    private final int @Nullable [] tokens;
    private final Options options;

    /** The settings, which change only while a copy is being made. */
    private static final class Options implements Cloneable {
        String tenant = "";

        @Nullable
        String group;

        int maxTokens = Integer.MAX_VALUE;
        List<String> stop = List.of();
        double temperature;
        int topK;
        double topP = 1;
        double minP;
        double repetitionPenalty = 1;
        double frequencyPenalty;
        double presencePenalty;
        OptionalLong seed = OptionalLong.empty();

        Options copy() {
            try {
                return (Options) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    private Request(
            @Nullable List<Map<String, String>> messages,
            @Nullable String text,
            int @Nullable [] tokens,
            Options options) {
        this.messages = messages;
        this.text = text;
        this.tokens = tokens;
        this.options = options;
    }

    /**
     * Asks for the assistant's next message. Only the chat template makes control tokens: a message's text stays text.
     *
     * @param messages each with a {@code role} and a {@code content}
     */
    public static Request chat(List<Map<String, String>> messages) {
        require(!messages.isEmpty(), "A conversation needs at least one message");
        return new Request(messages.stream().map(Map::copyOf).toList(), null, null, new Options());
    }

    /** Asks to continue plain text, without a template. Nothing in it becomes a control token. */
    public static Request text(String text) {
        return new Request(null, Objects.requireNonNull(text, "text"), null, new Options());
    }

    /** Asks to continue some tokens. */
    public static Request tokens(int... tokens) {
        return new Request(null, null, tokens.clone(), new Options());
    }

    private Request with(Consumer<Options> change) {
        Options copy = options.copy();
        change.accept(copy);
        return new Request(messages, text, tokens, copy);
    }

    private static void require(boolean holds, String message) {
        if (!holds) {
            throw new TierMemException(Reason.BAD_INPUT, message);
        }
    }

    private static void requireWithin(String name, double value, int least, int most) {
        require(value >= least && value <= most, name + " must be from " + least + " to " + most + ", not " + value);
    }

    /** Names the user. Tenants take turns in the queue, and share no cached conversations. The default is empty. */
    public Request withTenant(String tenant) {
        return with(copy -> copy.tenant = Objects.requireNonNull(tenant, "tenant"));
    }

    /** Makes several tenants count as one in the queue, such as a customer's users. The default is the tenant. */
    public Request withGroup(String group) {
        return with(copy -> copy.group = Objects.requireNonNull(group, "group"));
    }

    /** Limits the answer. No memory is set aside for it, and the end of the context may come first. */
    public Request withMaxTokens(int maxTokens) {
        require(maxTokens >= 0, "The limit of tokens must be 0 or more, not " + maxTokens);
        return with(copy -> copy.maxTokens = maxTokens);
    }

    /** Ends the answer before the first of these strings. */
    public Request withStop(List<String> stop) {
        require(stop.stream().noneMatch(String::isEmpty), "A stop string is empty; leave it out");
        require(
                stop.stream().allMatch(StandardCharsets.UTF_8.newEncoder()::canEncode),
                "A stop string has half of a surrogate pair; give whole characters");
        return with(copy -> copy.stop = List.copyOf(stop));
    }

    /** Sets how freely to sample. 0 takes the likeliest token each time. */
    public Request withTemperature(double temperature) {
        requireWithin("The temperature", temperature, 0, 100);
        return with(copy -> copy.temperature = temperature);
    }

    /** Samples from this many of the likeliest tokens. 0 allows all. */
    public Request withTopK(int topK) {
        require(topK >= 0, "Top-k must be 0 or more, not " + topK);
        return with(copy -> copy.topK = topK);
    }

    /** Samples from the fewest tokens whose probabilities add up to this. 1 allows all. */
    public Request withTopP(double topP) {
        requireWithin("Top-p", topP, 0, 1);
        return with(copy -> copy.topP = topP);
    }

    /** Leaves out tokens whose probability is below this share of the likeliest one's. 0 allows all. */
    public Request withMinP(double minP) {
        requireWithin("Min-p", minP, 0, 1);
        return with(copy -> copy.minP = minP);
    }

    /** Divides the positive logit of a token that has appeared by this, and multiplies a negative one. 1 does nothing. */
    public Request withRepetitionPenalty(double penalty) {
        require(penalty >= 0.01 && penalty <= 100, "The repetition penalty must be from 0.01 to 100, not " + penalty);
        return with(copy -> copy.repetitionPenalty = penalty);
    }

    /** Takes this from a token's logit for each time that it has appeared. */
    public Request withFrequencyPenalty(double penalty) {
        requireWithin("The frequency penalty", penalty, -2, 2);
        return with(copy -> copy.frequencyPenalty = penalty);
    }

    /** Takes this from the logit of a token that has appeared. */
    public Request withPresencePenalty(double penalty) {
        requireWithin("The presence penalty", penalty, -2, 2);
        return with(copy -> copy.presencePenalty = penalty);
    }

    /** Fixes the samples. By default each submission gets a random seed. */
    public Request withSeed(long seed) {
        return with(copy -> copy.seed = OptionalLong.of(seed));
    }

    /** Returns the prompt, if it is a conversation. */
    public Optional<List<Map<String, String>>> promptMessages() {
        return Optional.ofNullable(messages);
    }

    /** Returns the prompt, if it is plain text. */
    public Optional<String> promptText() {
        return Optional.ofNullable(text);
    }

    /** Returns the prompt, if it is tokens. */
    public Optional<int[]> promptTokens() {
        return Optional.ofNullable(tokens).map(int[]::clone);
    }

    /** Returns the tenant. */
    public String tenant() {
        return options.tenant;
    }

    /** Returns the name under which it takes turns in the queue. */
    public String group() {
        return Objects.requireNonNullElse(options.group, options.tenant);
    }

    /** Returns the most tokens in the answer. */
    public int maxTokens() {
        return options.maxTokens;
    }

    /** Returns the stop strings. */
    public List<String> stop() {
        return options.stop;
    }

    /** Returns the temperature. */
    public double temperature() {
        return options.temperature;
    }

    /** Returns top-k. */
    public int topK() {
        return options.topK;
    }

    /** Returns top-p. */
    public double topP() {
        return options.topP;
    }

    /** Returns min-p. */
    public double minP() {
        return options.minP;
    }

    /** Returns the repetition penalty. */
    public double repetitionPenalty() {
        return options.repetitionPenalty;
    }

    /** Returns the frequency penalty. */
    public double frequencyPenalty() {
        return options.frequencyPenalty;
    }

    /** Returns the presence penalty. */
    public double presencePenalty() {
        return options.presencePenalty;
    }

    /** Returns the seed, if it is fixed. */
    public OptionalLong seed() {
        return options.seed;
    }
}
