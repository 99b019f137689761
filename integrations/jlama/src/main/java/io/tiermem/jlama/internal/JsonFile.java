package io.tiermem.jlama.internal;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.tiermem.api.TierMemException;
import java.io.IOException;
import java.nio.file.Path;

/** One of the JSON files of a model folder, with errors that name it. */
record JsonFile(Path path, JsonNode root) {
    static final ObjectMapper MAPPER = JsonMapper.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS) // Python writes Infinity.
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .build();

    /** A value takes far more of the heap than of the file, so a file may have one for each ten bytes of its limit. */
    private static final int BYTES_PER_VALUE = 10;

    static JsonFile read(Path path) {
        return read(path, SmallFile.MAX_BYTES);
    }

    static JsonFile read(Path path, long maxBytes) {
        byte[] bytes = SmallFile.bytes(path, maxBytes);
        long maxValues = maxBytes / BYTES_PER_VALUE;
        var limits = StreamReadConstraints.builder().maxTokenCount(maxValues).build();
        JsonFactory factory =
                MAPPER.getFactory().rebuild().streamReadConstraints(limits).build();
        try (JsonParser parser = factory.createParser(bytes)) {
            JsonNode root = MAPPER.readTree(parser);
            if (root == null || !root.isObject()) {
                throw BadInput.of(path + " holds no JSON object; download it again");
            }
            return new JsonFile(path, root);
        } catch (StreamConstraintsException _) {
            throw BadInput.of(path + " is past the limit of " + maxValues + " JSON names, values and brackets, or has"
                    + " one too long or too deep; check that it is the model's own file");
        } catch (IOException e) {
            JsonLocation at = e instanceof JsonProcessingException json ? json.getLocation() : null;
            String where = at == null ? "" : " at line " + at.getLineNr() + ", column " + at.getColumnNr();
            throw BadInput.of(path + " is not valid JSON" + where + "; correct it or download it again", e);
        }
    }

    /** Reads a file that counts as empty when it is missing. */
    static JsonFile readOptional(Path path) {
        return SmallFile.isListed(path) ? read(path) : new JsonFile(path, MAPPER.createObjectNode());
    }

    int count(String key) {
        JsonNode value = root.path(key);
        if (!value.canConvertToExactIntegral() || !value.canConvertToInt() || value.intValue() <= 0) {
            throw invalid("needs a positive whole number for \"" + key + "\"");
        }
        return value.intValue();
    }

    int count(String key, int fallback) {
        return root.hasNonNull(key) ? count(key) : fallback;
    }

    double positive(JsonNode parent, String key) {
        JsonNode value = parent.path(key);
        if (!value.isNumber() || !Double.isFinite(value.doubleValue()) || value.doubleValue() <= 0) {
            throw invalid("needs a positive number for \"" + key + "\"");
        }
        return value.doubleValue();
    }

    double positive(JsonNode parent, String key, double fallback) {
        return parent.hasNonNull(key) ? positive(parent, key) : fallback;
    }

    TierMemException invalid(String problem) {
        return BadInput.of(path + " " + problem + "; correct it or download it again");
    }

    TierMemException unsupported(String feature, String supported) {
        return BadInput.of(path + " asks for " + feature + ", which is not supported; use a model with " + supported);
    }
}
