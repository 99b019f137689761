package io.tiermem.llama.internal.ffi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemoryLayout.PathElement;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.StructLayout;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The layout of a C struct, and the default values by which a library is known to use it. */
public final class Struct {
    private static final Pattern FIELD = Pattern.compile("(\\w+) (\\w+)(?:\\[(\\d+)])?(?: = (-?\\d+))?");

    private final String name;
    private final StructLayout layout;
    private final Map<String, Long> defaults = new HashMap<>();

    /**
     * Lays some fields out as a C compiler does.
     *
     * @param fields such as {@code int n_ctx = 512; ptr src[10];}, with the types bool, int, float, long and ptr
     */
    Struct(String name, String fields) {
        this.name = name;
        List<MemoryLayout> members = new ArrayList<>();
        long end = 0;
        long alignment = 1;
        for (Matcher field = FIELD.matcher(fields); field.find(); ) {
            MemoryLayout member = scalar(field.group(1));
            if (field.group(3) != null) {
                member = MemoryLayout.sequenceLayout(Long.parseLong(field.group(3)), member);
            }
            if (field.group(4) != null) {
                defaults.put(field.group(2), Long.valueOf(field.group(4)));
            }
            end = pad(members, end, member.byteAlignment()) + member.byteSize();
            alignment = Math.max(alignment, member.byteAlignment());
            members.add(member.withName(field.group(2)));
        }
        var _ = pad(members, end, alignment);
        layout = MemoryLayout.structLayout(members.toArray(MemoryLayout[]::new));
    }

    private static MemoryLayout scalar(String type) {
        return switch (type) {
            case "bool" -> JAVA_BYTE;
            case "int" -> JAVA_INT;
            case "float" -> JAVA_FLOAT;
            case "long", "ptr" -> JAVA_LONG;
            default -> throw new IllegalArgumentException("No C type is called " + type);
        };
    }

    private static long pad(List<MemoryLayout> members, long end, long alignment) {
        long padding = -end & (alignment - 1);
        if (padding > 0) {
            members.add(MemoryLayout.paddingLayout(padding));
        }
        return end + padding;
    }

    public String name() {
        return name;
    }

    public StructLayout layout() {
        return layout;
    }

    public long offset(String field) {
        return layout.byteOffset(PathElement.groupElement(field));
    }

    public boolean has(String field) {
        return layout.memberLayouts().stream().anyMatch(member -> member.name().equals(Optional.of(field)));
    }

    private MemoryLayout type(String field) {
        return layout.select(PathElement.groupElement(field));
    }

    public void set(MemorySegment struct, String field, long value) {
        switch (type(field)) {
            case ValueLayout.OfByte _ -> struct.set(JAVA_BYTE, offset(field), (byte) value);
            case ValueLayout.OfInt _ -> struct.set(JAVA_INT, offset(field), (int) value);
            default -> struct.set(JAVA_LONG, offset(field), value);
        }
    }

    long get(MemorySegment struct, String field) {
        return switch (type(field)) {
            case ValueLayout.OfByte _ -> struct.get(JAVA_BYTE, offset(field));
            case ValueLayout.OfInt _ -> struct.get(JAVA_INT, offset(field));
            case ValueLayout.OfFloat _ -> (long) struct.get(JAVA_FLOAT, offset(field));
            default -> struct.get(JAVA_LONG, offset(field));
        };
    }

    boolean hasDefaults(MemorySegment struct) {
        return defaults.entrySet().stream().allMatch(field -> get(struct, field.getKey()) == field.getValue());
    }
}
