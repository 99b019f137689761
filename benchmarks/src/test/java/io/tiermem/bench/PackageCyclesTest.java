package io.tiermem.bench;

import static com.tngtech.archunit.base.DescribedPredicate.not;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;

/** It is here because the benchmarks depend on most modules. The core's own tests hold its layers. */
class PackageCyclesTest {
    @Test
    void noPackagesFormACycle() {
        JavaClasses classes = new ClassFileImporter()
                .withImportOption(new ImportOption.DoNotIncludeTests())
                .importPackages("io.tiermem")
                .that(not(resideInAPackage("io.tiermem.core..")));

        // ArchUnit leaves out a class file that it cannot read.
        assertThat(classes)
                .extracting(JavaClass::getPackageName)
                .contains("io.tiermem.api", "io.tiermem.cli.hub", "io.tiermem.planner", "io.tiermem.sim");
        slices().matching("io.tiermem.(**)")
                .should()
                .beFreeOfCycles()
                .ignoreDependency(resideInAPackage("io.tiermem.."), resideInAPackage("io.tiermem.core.."))
                .check(classes);
    }
}
