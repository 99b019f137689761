package io.tiermem.trace;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalDouble;
import java.util.OptionalLong;

/** Reads a trace in Mooncake's format: one JSON object a line, with the prompt's blocks in {@code hash_ids}. */
public final class TraceFile {
    private static final ObjectMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS) // Python writes NaN for a missing value.
            .build();
    private static final int LONGEST_LINE = 10_000_000;
    private static final String BOM = "\uFEFF";

    private final Path path;
    private long line;

    private TraceFile(Path path) {
        this.path = path;
    }

    /**
     * Returns the requests of a plain or gzipped file, in order.
     *
     * @throws TierMemException if the file is unreadable, has a bad line or one of over 10,000,000 characters, or has no request
     */
    public static List<Request> read(Path path) {
        return TraceText.read(path, LONGEST_LINE, new TraceFile(path)::requests);
    }

    private List<Request> requests(BufferedReader lines) throws IOException {
        List<Request> requests = new ArrayList<>();
        for (String text = lines.readLine(); text != null; text = lines.readLine()) {
            line++;
            // Files that were joined have one at each seam.
            String json = text.startsWith(BOM) ? text.substring(1) : text;
            if (!json.isBlank()) {
                requests.add(request(parse(json)));
            }
        }
        if (requests.isEmpty()) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "the trace " + path + " has no requests; give one JSON object a line");
        }
        return List.copyOf(requests);
    }

    private JsonNode parse(String text) {
        if (text.indexOf('\0') >= 0) {
            throw bad("it is not UTF-8 text; save the trace as UTF-8, plain or gzipped");
        }
        try {
            return JSON.readTree(text);
        } catch (JsonProcessingException e) {
            throw bad("it is not one whole JSON object; write each request on one line, as {\"hash_ids\": [1, 2]}");
        }
    }

    private Request request(JsonNode object) {
        JsonNode chain = object.path("hash_ids");
        if (!chain.isArray()) {
            throw bad("it has no list named hash_ids; write each request as {\"hash_ids\": [1, 2]}");
        }
        List<Long> ids = new ArrayList<>(chain.size());
        chain.forEach(id -> ids.add(id(id, ids.size())));
        JsonNode time = object.path("timestamp");
        return new Request(
                ids,
                time.isNumber() && Double.isFinite(time.doubleValue())
                        ? OptionalDouble.of(time.doubleValue())
                        : OptionalDouble.empty(),
                length(object.path("input_length")),
                length(object.path("output_length")));
    }

    /** An unsigned id is the same block as the signed one with its bits. */
    private long id(JsonNode id, int index) {
        if (id.isIntegralNumber()
                && (id.canConvertToLong()
                        || (id.bigIntegerValue().signum() > 0
                                && id.bigIntegerValue().bitLength() == Long.SIZE))) {
            return id.longValue();
        }
        throw bad("hash_ids[" + index + "] is not an id; write whole numbers of at most 64 bits, without quotes");
    }

    private static OptionalLong length(JsonNode value) {
        return value.canConvertToExactIntegral() && value.canConvertToLong() && value.longValue() >= 0
                ? OptionalLong.of(value.longValue())
                : OptionalLong.empty();
    }

    private TierMemException bad(String problem) {
        return new TierMemException(Reason.BAD_INPUT, path + ", line " + line + ": " + problem);
    }
}
