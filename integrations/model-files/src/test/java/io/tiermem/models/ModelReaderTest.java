package io.tiermem.models;

import static io.tiermem.models.TestFiles.FIXTURES;
import static io.tiermem.models.TestFiles.assertReadsAs;
import static io.tiermem.models.TestFiles.assertRefused;
import static io.tiermem.models.TestFiles.copyFixture;
import static io.tiermem.models.TestFiles.fixtureBytes;
import static io.tiermem.models.TestFiles.safetensors;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Finding a model's files, and what people have in their place. */
class ModelReaderTest {
    private static final String INDEX = "model.safetensors.index.json";
    private static final String SHARD = "model-00002-of-00003.safetensors";
    private static final String PART = "model-00002-of-00003.gguf";

    @TempDir
    Path dir;

    @ParameterizedTest
    @CsvSource({
        "safetensors-dtypes, .",
        "safetensors-dtypes, model.safetensors",
        "safetensors-shards, .",
        "safetensors-shards, model.safetensors.index.json",
        "gguf-types, .",
        "gguf-aligned, model.gguf",
        "gguf-split, .",
        "gguf-split, model-00001-of-00003.gguf",
        "gguf-split, model-00003-of-00003.gguf"
    })
    void agreesWithThePythonPackages(String fixture, String path) throws Exception {
        assertReadsAs(FIXTURES.resolve(fixture, path), fixture);
    }

    @ParameterizedTest
    @ValueSource(strings = {"safetensors-shards", "gguf-split"})
    void followsTheLinksOfAHubCache(String fixture) throws Exception {
        Path blobs = Files.createDirectories(dir.resolve("blobs"));
        Path snapshot = Files.createDirectories(dir.resolve("snapshots/abc123"));
        Files.writeString(Files.createDirectories(dir.resolve("refs")).resolve("main"), "abc123");
        int blob = 0;
        for (Path file : TestFiles.list(FIXTURES.resolve(fixture))) {
            Files.copy(file, blobs.resolve("f" + ++blob));
            Files.createSymbolicLink(snapshot.resolve(file.getFileName()), Path.of("../../blobs/f" + blob));
        }
        assertReadsAs(snapshot, fixture);
        assertReadsAs(dir, fixture);

        Files.delete(blobs.resolve("f3"));
        assertRefused(snapshot, "model-00002-of-00003", "symbolic link to a missing file");
    }

    @ParameterizedTest
    @CsvSource({"safetensors-dtypes, model.safetensors, blob", "gguf-types, model.gguf, model.safetensors"})
    void tellsTheFormatFromTheContent(String fixture, String file, String newName) throws Exception {
        assertReadsAs(Files.copy(FIXTURES.resolve(fixture, file), dir.resolve(newName)), fixture);
    }

    @Test
    void readsNumberedShardsWithoutAnIndex() throws Exception {
        copyFixture("safetensors-shards", dir);
        Files.delete(dir.resolve(INDEX));
        assertReadsAs(dir, "safetensors-shards");

        Files.delete(dir.resolve(SHARD));
        assertRefused(dir, SHARD, "is missing");
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
    void readsAnIndexSavedOnWindows(String charset) throws Exception {
        copyFixture("safetensors-shards", dir);
        String text = "\ufeff\r\n" + Files.readString(dir.resolve(INDEX)).replace("\n", "\r\n");
        Files.writeString(dir.resolve(INDEX), text, Charset.forName(charset));
        assertReadsAs(dir, "safetensors-shards");
    }

    @Test
    void readsAnIndexWithPythonsNotANumber() throws Exception {
        copyFixture("safetensors-shards", dir);
        Files.writeString(
                dir.resolve(INDEX), Files.readString(dir.resolve(INDEX)).replace("240", "NaN"));
        assertReadsAs(dir, "safetensors-shards");
    }

    @Test
    void listsSeveralModelsUnlessAConfigDescribesOne() throws Exception {
        copyFixture("safetensors-shards", dir);
        Files.writeString(dir.resolve("._model.safetensors"), "macOS metadata");
        Files.copy(FIXTURES.resolve("gguf-types/model.gguf"), dir.resolve("q4.gguf"));
        Files.copy(FIXTURES.resolve("safetensors-dtypes/model.safetensors"), dir.resolve("consolidated.safetensors"));
        assertRefused(dir, "2 models", INDEX, "q4.gguf");

        Files.writeString(dir.resolve("config.json"), "{}");
        assertReadsAs(dir, "safetensors-shards");
    }

    @Test
    void theIndexDecidesAmongCopiesOfTheWeights() throws Exception {
        copyFixture("safetensors-shards", dir);
        for (String copy : new String[] {"consolidated", "consolidated.00", "consolidated-00001-of-00002", "merged"}) {
            Files.copy(FIXTURES.resolve("safetensors-dtypes/model.safetensors"), dir.resolve(copy + ".safetensors"));
        }
        Files.writeString(
                dir.resolve("consolidated.safetensors.index.json"),
                "{\"weight_map\": {\"a\": \"consolidated-00001-of-00002.safetensors\"}}");

        assertReadsAs(dir, "safetensors-shards");
    }

    @Test
    void consolidatedWeightsAreTheModelOnlyWhereThereAreNoOthers() throws Exception {
        Path weights = FIXTURES.resolve("safetensors-dtypes/model.safetensors");
        Files.copy(weights, dir.resolve("consolidated.safetensors"));
        assertReadsAs(dir, "safetensors-dtypes");

        Files.writeString(dir.resolve("consolidated.safetensors"), "never read");
        Files.copy(weights, dir.resolve("model.safetensors"));
        assertReadsAs(dir, "safetensors-dtypes");

        Files.copy(weights, dir.resolve("other.safetensors"));
        assertRefused(dir, "2 models", "model.safetensors", "other.safetensors");
    }

    @Test
    void aProjectorBesideTheModelIsNoSecondModel() throws Exception {
        Files.copy(FIXTURES.resolve("gguf-types/model.gguf"), dir.resolve("mmproj-F16.gguf"));
        assertReadsAs(dir, "gguf-types");

        Files.copy(FIXTURES.resolve("gguf-types/model.gguf"), dir.resolve("a.MMPROJ-Q8_0.gguf"));
        copyFixture("gguf-split", dir);
        assertReadsAs(dir, "gguf-split");
    }

    @Test
    void saysWhatAFolderWithoutAModelHolds() throws Exception {
        assertRefused(dir.resolve("absent\nfolder"), "does not exist");
        assertRefused(dir, "holds no .safetensors or .gguf file");
        Files.createFile(dir.resolve("pytorch_model-00001-of-00002.bin"));
        assertRefused(dir, "only PyTorch weights", "safetensors");
    }

    @ParameterizedTest
    @CsvSource({"safetensors-shards, " + SHARD, "gguf-split, " + PART, "gguf-split, model-00001-of-00003.gguf"})
    void namesTheFileThatIsBadOrMissing(String fixture, String name) throws Exception {
        copyFixture(fixture, dir);
        Files.writeString(dir.resolve(name), "version https://git-lfs.github.com/spec/v1\n");
        assertRefused(dir, name, "Git LFS pointer");
        Files.delete(dir.resolve(name));
        assertRefused(dir, name, "is missing");
    }

    @Test
    void refusesShardsThatDoNotBelongTogether() throws Exception {
        copyFixture("safetensors-shards", dir);
        Files.copy(dir.resolve("model-00001-of-00003.safetensors"), dir.resolve(SHARD), REPLACE_EXISTING);
        assertRefused(dir, SHARD, "lacks tensor");
        Files.delete(dir.resolve(INDEX));
        assertRefused(dir, SHARD, "repeats tensor");
    }

    @Test
    void refusesPartsThatDoNotBelongTogether() throws Exception {
        copyFixture("gguf-split", dir);
        assertRefused(Files.copy(dir.resolve(PART), dir.resolve("blob")), "part 2 of 3", "original name");
        Files.copy(dir.resolve("model-00003-of-00003.gguf"), dir.resolve(PART), REPLACE_EXISTING);
        assertRefused(dir, PART, "holds part 3 of 3");
        TestFiles.gguf(0, 2)
                .string("split.no")
                .int32(4)
                .int32(1)
                .string("split.count")
                .int32(4)
                .int32(3)
                .writeTo(dir.resolve(PART));
        assertRefused(dir, "4 tensors, but the parts hold 2");
    }

    @Test
    void keepsAnIndexInsideItsFolder() throws Exception {
        Path outside = safetensors(dir.resolve("outside"), "{'a':{'dtype':'U8','shape':[],'data_offsets':[0,1]}}", 1);
        Path index = Files.createDirectory(dir.resolve("model")).resolve(INDEX);
        for (String shard : new String[] {"../outside", "sub/../../outside", outside.toString(), ""}) {
            assertRefused(Files.writeString(index, "{\"weight_map\":{\"a\":\"" + shard + "\"}}"), "not inside");
        }
    }

    static Stream<Arguments> impostors() {
        return Stream.of(
                Arguments.of(
                        "version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n", "git lfs pull"),
                Arguments.of("\u00ef\u00bb\u00bf\n  <!DOCTYPE html><html>", "web page"),
                Arguments.of("<html><head><title>Sign in</title>", "web page"),
                Arguments.of("Entry not found", "'Entry not found'"),
                Arguments.of("{\"error\":\"Invalid username or password.\"}", "neither a model nor"),
                Arguments.of("PK\3\4\0\0\10\10\0\0archive/data.pkl", "PyTorch"),
                Arguments.of("\u0080\2\u008a\nl\u00fc\u009cF\u00f9 j", "PyTorch"),
                Arguments.of("tjgg\3\0\0\0\0\0\0\0", "GGML"),
                Arguments.of("", "empty"));
    }

    @ParameterizedTest
    @MethodSource("impostors")
    void recognizesWhatWasSavedInPlaceOfAModel(String content, String words) throws Exception {
        for (String name : new String[] {"model.safetensors", "model.gguf", "blob"}) {
            assertRefused(Files.writeString(dir.resolve(name), content, ISO_8859_1), name, words);
        }
    }

    @ParameterizedTest
    @CsvSource({"safetensors-dtypes/model.safetensors, 0", "gguf-aligned/model.gguf, 216"})
    void callsEveryPrefixTruncated(String file, int finalPadding) throws Exception {
        byte[] whole = fixtureBytes(file);
        Path cut = dir.resolve("cut");
        for (int length = 1; length < whole.length - finalPadding; length++) {
            assertRefused(Files.write(cut, Arrays.copyOf(whole, length)), "is truncated");
        }
    }
}
