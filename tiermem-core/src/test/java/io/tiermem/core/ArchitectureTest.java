package io.tiermem.core;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Holds the core to the layers in docs/architecture.md. */
class ArchitectureTest {
    static final String CORE = "io.tiermem.core";
    static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages(CORE);

    /** A package may use only those of earlier layers. The empty name is the top package. */
    static final List<List<String>> LAYERS = List.of(
            List.of("sync", "events", "policy", "kv.policy", "slice.policy"),
            List.of("budget", "transfer", "block"),
            List.of("page"),
            List.of("prefetch", "region", "allocator", "kv.memory"),
            List.of("lease", "kv.store"),
            List.of("kv", "slice", "stream"),
            List.of(""));

    static String shortName(JavaClass type) {
        return type.getPackageName().replaceFirst("^io\\.tiermem\\.core\\.?", "");
    }

    static int layer(JavaClass type) {
        for (int layer = 0; layer < LAYERS.size(); layer++) {
            if (LAYERS.get(layer).contains(shortName(type))) {
                return layer;
            }
        }
        throw new AssertionError("Give the package of " + type.getName() + " a layer");
    }

    @Test
    void aPackageUsesOnlyEarlierLayers() {
        assertThat(CLASSES.stream()
                        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                        .filter(use -> {
                            JavaClass used = use.getTargetClass().getBaseComponentType();
                            return used.getPackageName().startsWith(CORE)
                                    && !shortName(used).equals(shortName(use.getOriginClass()))
                                    && layer(used) >= layer(use.getOriginClass());
                        }))
                .isEmpty();
    }

    @Test
    void everyPackageStatesItsJob() {
        for (JavaClass type : CLASSES) {
            assertThat(Path.of("src/main/java", type.getPackageName().replace('.', '/'), "package-info.java"))
                    .exists();
        }
    }

    @Test
    void noFieldCanBeSetFromAnotherPackage() {
        fields().that().arePublic().or().areProtected().should().beFinal().check(CLASSES);
    }

    @Test
    void onlyTheBuilderKnowsTheRealMachine() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.tiermem.shim..")
                .check(CLASSES);
    }

    /** They run under a lock, and have no way to put anything off until it is free. */
    @Test
    void policiesDoNotLog() {
        noClasses()
                .that()
                .resideInAPackage("..policy")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("org.slf4j..")
                .check(CLASSES);
    }
}
