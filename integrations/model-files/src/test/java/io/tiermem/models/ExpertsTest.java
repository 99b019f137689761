package io.tiermem.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.Range;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@EnabledOnOs(OS.LINUX)
class ExpertsTest {
    @TempDir
    Path folder;

    final TieredMemory memory = TierMem.builder().dram("2MiB").build();

    @AfterEach
    void close() {
        memory.close();
    }

    /** Opens a model of byte tensors, each given as a name and a shape such as "a.weight 2,3". */
    ModelFiles model(String... tensors) throws IOException {
        var header = new StringJoiner(",", "{", "}");
        long end = 0;
        for (String tensor : tensors) {
            String[] parts = tensor.split(" ", -1);
            long size = Stream.of(parts[1].split(",", -1))
                    .mapToLong(Long::parseLong)
                    .reduce(1, Math::multiplyExact);
            header.add("'%s':{'dtype':'U8','shape':[%s],'data_offsets':[%d,%d]}"
                    .formatted(parts[0], parts[1], end, end + size));
            end += size;
        }
        return ModelFiles.open(
                memory, TestFiles.safetensors(folder.resolve("model.safetensors"), header.toString(), end));
    }

    static List<List<Long>> sizes(List<List<Range>> experts) {
        return experts.stream()
                .map(expert -> expert.stream().map(Range::byteSize).toList())
                .toList();
    }

    @Test
    void singleExpertsComeByNumberWithoutTheSharedOne() throws IOException {
        List<String> tensors = new ArrayList<>(List.of(
                "model.layers.0.mlp.up_proj.weight 2,2",
                "model.layers.1.mlp.gate.weight 11,2",
                "model.layers.1.mlp.shared_experts.up_proj.weight 2,2"));
        for (int expert = 10; expert >= 0; expert--) {
            String prefix = "model.layers.1.mlp.experts." + expert;
            tensors.addAll(List.of(
                    prefix + ".down_proj.weight 1," + (20 + expert),
                    prefix + ".gate_proj.weight 1,2",
                    prefix + ".up_proj.weight 1,3"));
        }
        ModelFiles model = model(tensors.toArray(String[]::new));
        assertThat(model.experts(0)).isEmpty();
        assertThat(sizes(model.experts(1)))
                .hasSize(11)
                .startsWith(List.of(2L, 3L, 20L))
                .endsWith(List.of(2L, 3L, 30L));
    }

    @ParameterizedTest
    @CsvSource({
        "blk.0.ffn_gate_up_exps.weight, blk.0.ffn_down_exps.weight, blk.0.ffn_gate_inp.weight",
        "model.layers.0.mlp.experts.gate_up_proj_blocks, model.layers.0.mlp.experts.down_proj_bias, model.layers.0.mlp.router.weight",
        "model.layers.0.block_sparse_moe.input_linear.weight, model.layers.0.block_sparse_moe.output_linear.weight, model.layers.0.block_sparse_moe.router.layer.weight"
    })
    void stacksAreCutAlongTheirFirstDimension(String first, String last, String router) throws IOException {
        ModelFiles model = model(last + " 3,5", router + " 3,7", first + " 3,4,2");
        assertThat(sizes(model.experts(0))).hasSize(3).containsOnly(List.of(8L, 5L));
        assertThat(model.experts(0).get(2).getFirst().segment().address())
                .isEqualTo(model.tensor(first).segment().address() + 16);
    }

    @Test
    void aTableHasRowsAndAVectorHasNone() throws IOException {
        ModelFiles model = model("norm.weight 4", "embed_tokens.weight 10,6");
        Tensor table = model.tensor("embed_tokens.weight");
        assertThat(table.row(9).segment()).isEqualTo(table.segment().asSlice(54));
        assertThat(table.row(9).byteSize()).isEqualTo(6);
        assertThat(table.fileOffset()).isEqualTo(Files.size(table.file()) - 60);
        assertThatThrownBy(() -> table.row(10)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> model.tensor("norm.weight").row(0)).isInstanceOf(UnsupportedOperationException.class);
    }
}
