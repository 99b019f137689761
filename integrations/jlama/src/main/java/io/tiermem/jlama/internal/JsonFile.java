package io.tiermem.jlama.internal;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** One of the JSON files of a model folder, with errors that name it. */
record JsonFile(Path path, JsonNode root) {
    static final ObjectMapper MAPPER = JsonMapper.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS) // Python writes Infinity.
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .build();
    private static final long MAX_BYTES = 64 << 20;

    static JsonFile read(Path path) {
        if (!Files.isRegularFile(path)) {
            throw BadInput.of(path + " is missing; download it from the model's repository");
        }
        byte[] bytes = bytes(path);
        String start = new String(bytes, 0, Math.min(bytes.length, 64), StandardCharsets.UTF_8).strip();
        if (start.startsWith("version https://git-lfs")) {
            throw BadInput.of(path + " is a Git LFS pointer; run 'git lfs pull' to fetch the file");
        }
        if (start.startsWith("<")) {
            throw BadInput.of(path + " is a web page; download the raw file instead");
        }
        try {
            JsonNode root = MAPPER.readTree(bytes);
            if (!root.isObject()) {
                throw BadInput.of(path + " holds no JSON object; download it again");
            }
            return new JsonFile(path, root);
        } catch (IOException e) {
            JsonLocation at = e instanceof JsonProcessingException json ? json.getLocation() : null;
            String where = at == null ? "" : " at line " + at.getLineNr() + ", column " + at.getColumnNr();
            throw BadInput.of(path + " is not valid JSON" + where + "; correct it or download it again", e);
        }
    }

    /** Reads a file that counts as empty when it is missing. */
    static JsonFile readOptional(Path path) {
        return Files.exists(path) ? read(path) : new JsonFile(path, MAPPER.createObjectNode());
    }

    static byte[] bytes(Path path) {
        try {
            if (Files.size(path) > MAX_BYTES) {
                throw BadInput.of(path + " is past the limit of " + Sizes.format(MAX_BYTES) + "; download it again");
            }
            return Files.readAllBytes(path);
        } catch (IOException e) {
            throw BadInput.of("cannot read " + path + " (" + e + "); " + Remedies.of(e, "check its permissions"), e);
        }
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
