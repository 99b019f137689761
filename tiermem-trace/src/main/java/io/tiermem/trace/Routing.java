package io.tiermem.trace;

import java.util.List;

/** Which experts a model chose, token by token and layer by layer. */
public record Routing(List<Choice> choices) {
    /** One expert of one layer, and the size of all its tensors. */
    public record Expert(int layer, int number, long byteSize) {}

    /**
     * The experts that one layer used together for one token.
     *
     * @param token counts from zero, whatever the file calls it
     */
    public record Choice(int token, int layer, List<Expert> experts) {}

    public int tokens() {
        return choices.getLast().token + 1;
    }
}
