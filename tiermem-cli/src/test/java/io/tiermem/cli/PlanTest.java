package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.cli.CliTest.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks the planner's answers against figures worked out by hand. */
class PlanTest {
    /** Few pages, for speed. */
    private static final String SMALL = "--weights 1GB --layers 50 ";

    @TempDir
    Path home;

    private Result run(String command) {
        return CliTest.run(Map.of("HOME", home.toString(), "HF_HUB_OFFLINE", "1"), ("plan " + command).split(" +"));
    }

    private JsonNode plan(String options) throws IOException {
        return run(options + " --json").json();
    }

    private static void assertNear(JsonNode result, String pointer, double expected, int percent) {
        assertThat(result.requiredAt(pointer).asDouble()).as(pointer).isCloseTo(expected, withinPercentage(percent));
    }

    @Test
    void aStepTakesAsLongAsTheOverflowNeedsToCrossCxl() throws IOException {
        JsonNode result = plan("--weights 140GB --layers 80 --hbm 80GB@3500GB/s --cxl 4TB@128GB/s");

        assertNear(result, "/seconds_per_step", (140 - 80) / 128.0, 5);
        assertNear(result, "/tokens_per_second", 128.0 / (140 - 80), 5);
        assertNear(result, "/compute_seconds_per_step", 140 / 3500.0, 1);
        assertNear(result, "/placement/hbm/bytes", 80e9, 1);
        assertNear(result, "/placement/cxl/read_bytes_per_step", 60e9, 5);
        assertNear(result, "/cost_per_hour", (30_000 + 4000 * 6.5) / (3 * 365 * 24), 1);
        assertThat(result.required("batch").asInt()).isOne();
        assertThat(result.required("emulated").asBoolean()).isTrue();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--hbm 2GB@100GB/s                                                  | 0.01  | hbm",
                "--hbm 600MB@100GB/s --gpus 2                                       | 0.005 | hbm",
                "--hbm 2GB@100GB/s --tflops 1 --batch 100                           | 0.1   | compute",
                "--hbm 2GB@100GB/s --kv-per-token 1kB --context 1000 --batch 500    | 0.015 | hbm",
                "--hbm 500MB --cxl 2GB@10GB/s                                       | 0.053 | cxl",
                "--hbm 500MB --cxl 2GB@10GB/s --tflops 1 --batch 100                | 0.1   | compute",
                "--hbm 500MB --dram 2GB --link 5GB/s                                | 0.106 | link",
                "--dram 500MB@100GB/s --cxl 2GB@10GB/s                              | 0.055 | cxl",
                "--dram 500MB --nvme 2GB@1GB/s                                      | 0.53  | nvme",
                "--dram 500MB --nvme 2GB@1GB/s --step-seconds 2                     | 2     | compute",
                "--dram 500MB --nvme 2GB@4GB/s --step-seconds 1 --contended 2@1GB/s | 1.27  | compute"
            })
    void theSlowestPartSetsThePace(String hardware, double seconds, String bottleneck) throws IOException {
        JsonNode result = plan(SMALL + hardware);

        assertNear(result, "/seconds_per_step", seconds, 6);
        assertThat(result.required("bottleneck").asText()).isEqualTo(bottleneck);
    }

    @Test
    void largerPagesGiveTheAnswerOfTheRuntimesOwn() throws IOException {
        String options = "--weights 14GB --layers 40 --hbm 8GB --cxl 1TB --page-size ";

        assertNear(
                plan(options + "16MiB"),
                "/seconds_per_step",
                plan(options + "2MiB").required("seconds_per_step").asDouble(),
                4);
    }

    @Test
    void costFollowsThePricesAndCountsPromptsWhenAnswersHaveALength() throws IOException {
        String gpu = SMALL + "--hbm 2GB@100GB/s --tflops 1 --context 1000 ";
        JsonNode bought = plan(gpu + "--gpu-price 8000 --host-price 660 --cxl 10GB --cxl-price 10 --years 1");
        JsonNode rented = plan(gpu + "--hourly 3.6 --output 100");

        assertNear(bought, "/cost_per_hour", 1, 1);
        assertNear(bought, "/cost_per_million_tokens", 1e6 * 0.01 / 3600, 1);
        assertNear(rented, "/first_token_seconds", 1, 1);
        assertNear(rented, "/cost_per_million_tokens", 1e6 * (1 + 99 * 0.01) / 100 * 3.6 / 3600, 1);
    }

    @Test
    void configurationsStandSideBySideEvenIfOneDoesNotFit() throws IOException {
        String options = SMALL + "--hbm 2GB@100GB/s --vs --hbm 2GB@100GB/s --gpus=2 --vs --hbm 500MB --batch 2,1";
        JsonNode result = plan(options);

        assertNear(result, "/tokens_per_second", 200, 1);
        assertNear(result, "/configurations/1/batches/1/tokens_per_second", 200, 1);
        assertThat(result.at("/configurations/2/problem").asText()).contains("the tiers hold 500 MB");
        assertThat(run(options).out())
                .startsWith("Emulated, batch 2")
                .containsPattern("Tokens/s +200 +400 +does not fit");
    }

    @Test
    void aTierThatHoldsATracesPrefixesSavesTheirCompute() throws IOException {
        // Ten prompts of 200 tokens, four times over. The GPU has room for one batch, and not for another block.
        Files.write(
                home.resolve("trace.jsonl"),
                IntStream.range(0, 40)
                        .mapToObj(n -> "{\"input_length\": 200, \"output_length\": 8, \"hash_ids\": [%d, %d]}"
                                .formatted(n % 10, 100 + n % 10))
                        .toList());
        String gpu = "--hbm 1250MB@1TB/s --tflops 1 ";
        JsonNode result =
                plan(SMALL + "--kv-per-token 1MB --trace ~/trace.jsonl " + gpu + "--cxl 4GB@10GB/s --vs " + gpu);

        assertThat(result.required("context_tokens").asInt()).isEqualTo(200);
        assertThat(result.required("output_tokens").asInt()).isEqualTo(8);
        assertNear(result, "/hit_rate", 0.75, 0);
        assertNear(result, "/first_token_seconds", 0.05 + 150e6 / 10e9, 1);
        assertNear(result, "/configurations/1/first_token_seconds", 0.2, 1);
        assertThat(result.required("assumptions").toString()).contains("20 distinct blocks of 100 tokens");
    }

    @Test
    void aGivenHitRateNeedsATierToHoldIt() throws IOException {
        JsonNode result = plan(SMALL + "--kv-per-token 1kB --hit-rate 0.5 --hbm h100 --cxl cxl3 --vs --hbm h100");

        assertThat(result.required("hit_rate").asDouble()).isEqualTo(0.5);
        assertThat(result.requiredAt("/configurations/1/hit_rate").asDouble()).isZero();
    }

    /** Writes a model with 50 layers of 8 experts, of which a token uses 2. */
    private void writeMixture() throws IOException {
        Files.writeString(home.resolve("config.json"), """
                {"hidden_size": 1024, "intermediate_size": 512, "num_hidden_layers": 50, "num_attention_heads": 8,
                 "vocab_size": 1000, "num_local_experts": 8, "num_experts_per_tok": 2}""");
    }

    /** Writes a routing in which every token takes expert 0 and one other. */
    private void writeRouting(int tokens, int other) throws IOException {
        Files.writeString(
                home.resolve("routing.csv"),
                IntStream.range(0, tokens * 50)
                        .mapToObj(n -> "%1$d,%2$d,0,1\n%1$d,%2$d,%3$d,1\n".formatted(n / 50, n % 50, other))
                        .collect(Collectors.joining("", "token,layer,expert,bytes\n", "")));
    }

    @Test
    void aTokenFetchesOnlyTheExpertsThatItMisses() throws IOException {
        writeMixture();
        JsonNode result = plan("~/ --hbm 900MB --cxl 4GB --context 1 --batch 1,32");

        double overflow = result.required("model_bytes").asDouble() - 900e6;
        assertThat(result.requiredAt("/placement/cxl/read_bytes_per_step").asDouble())
                .isBetween(overflow / 16, overflow / 4);
        assertNear(result, "/configurations/0/batches/1/placement/cxl/read_bytes_per_step", overflow, 25);
    }

    @Test
    void itGivesTheParametersOfTheModelsCard() throws IOException {
        writeMixture();
        JsonNode result = plan("~/ --hbm h100");

        assertNear(result, "/parameters", 50 * (4 * 1024 * 1024 + 8 * 3 * 1024 * 512), 1);
        assertNear(result, "/active_parameters", 50 * (4 * 1024 * 1024 + 2 * 3 * 1024 * 512), 1);
        assertThat(run(SMALL + "--hbm h100").out()).contains("500 million parameters, of which 500 million");
    }

    @Test
    void aRoutingThatKeepsToItsExpertsReadsNothing() throws IOException {
        writeMixture();
        writeRouting(20, 7);
        JsonNode result = plan("~/ --dram 900MB --nvme gen5 --context 1 --routing ~/routing.csv");

        assertThat(result.requiredAt("/placement/nvme/read_bytes_per_step").asLong())
                .isZero();
        assertThat(result.required("assumptions").toString()).contains("20 tokens of the routing trace");
    }

    @Test
    void aRoutingMustSuitTheModel() throws IOException {
        writeMixture();
        String options = "--hbm h100 --routing ~/routing.csv";

        writeRouting(20, 8);
        run("~/ " + options).assertFails(1, "names expert 8, but a layer of this model has 8");
        run(SMALL + options).assertFails(1, "no routed experts");
        writeRouting(16, 7);
        run("~/ " + options).assertFails(1, "record a longer one");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void hereMeasuresWhatTheOptionsLeaveOut() throws IOException {
        JsonNode result = plan(SMALL + "--here --dram 500MB");

        assertNear(result, "/placement/dram/capacity_bytes", 500e6, 0);
        assertNear(
                result, "/placement/nvme/capacity_bytes", (double) home.toFile().getTotalSpace(), 0);
        assertNear(result, "/placement/nvme/read_bytes_per_step", 500e6, 15);
        assertThat(result.required("assumptions").toString()).doesNotContain("307 GB/s");
    }

    @Test
    void aPoolSavesMemoryUnlessTheTenantsPeakTogether() throws IOException {
        String demand = "pooling --tenants 4 --base 0.1 --busy 0.1";

        assertThat(plan(demand).required("capacity_saved").asDouble()).isBetween(0.3, 0.8);
        assertThat(plan(demand + " --together 1").required("capacity_saved").asDouble())
                .isZero();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--hbm h100                                               | 2 | give one model",
                "--weights 1GB --hbm h100                                 | 2 | --layers N",
                "absent.json --hbm h100                                   | 1 | cannot find",
                "--weights 1GB --layers 8                                 | 2 | give --hbm or --dram",
                "--weights 1GB --layers 8 --hbm h900                      | 2 | [h100, l40s]",
                "--weights 1GB --layers 8 --hbm 80                        | 2 | with its unit",
                "--weights 1GB --layers 8 --hbm 80GB@0GB/s                | 2 | not a bandwidth",
                "--weights 1GB --layers 8 --hbm h100 --link 800Gb/s       | 2 | looks like bits",
                "--weights 1GB --layers 8 --dram 8GB --gpus 2             | 2 | add --hbm",
                "--weights 1GB --layers 8 --hbm h100 --vs                 | 2 | --vs needs hardware",
                "--weights 1GB --layers 8 --hbm h100 --batch 0            | 2 | whole number",
                "--weights 1GB --layers 8 --hbm h100 --hit-rate 0.5       | 2 | --kv-per-token",
                "--weights 1GB --layers 8 --hbm h100 --trace absent       | 1 | cannot find the trace",
                "--weights 1GB --layers 8 --dram 8GB --contended 1@1GB/s  | 2 | --step-seconds",
                "--weights 1GB --layers 8 --hbm 500MB                     | 1 | add or enlarge a tier",
                "--weights 1GB --layers 1 --hbm 500MB --cxl 4GB           | 1 | enlarge --hbm",
                "pooling --busy 30                                        | 2 | a share from 0 to 1"
            })
    void aMistakeGetsOneLine(String command, int exit, String message) {
        run(command).assertFails(exit, message);
    }
}
