package io.tiermem.cli.hub;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.Map;
import java.util.TreeMap;

/** Reads the header of a safetensors file on the hub, and hangs up before its weights. */
final class RemoteHeader {
    private static final int MAX_BYTES = 16 << 20;

    private RemoteHeader() {}

    /** Returns each tensor's type, or nothing if the header cannot be read. The download or the load then says why. */
    static Map<String, String> types(HubHttp hub, RemoteFile file) {
        Map<String, String> types = new TreeMap<>();
        try (HubHttp.Body body = hub.read(file, 0)) {
            var in = new DataInputStream(body.bytes());
            int length = Math.clamp(Long.reverseBytes(in.readLong()), 0, MAX_BYTES);
            JsonNode header = new ObjectMapper().readTree(in.readNBytes(length));
            header.forEachEntry(
                    (name, tensor) -> types.put(name, tensor.path("dtype").asText()));
            return types;
        } catch (IOException _) {
            return Map.of();
        }
    }
}
