<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.tiermem</groupId>
    <artifactId>tiermem-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>tiermem-jlama</artifactId>
  <description>Runs Jlama models on tiermem</description>

  <properties>
    <jlama.version>0.8.4</jlama.version>
    <test.jvm.args>--add-modules=jdk.incubator.vector --sun-misc-unsafe-memory-access=allow -Dorg.slf4j.simpleLogger.defaultLogLevel=warn</test.jvm.args>
    <!-- Jlama is an automatic module, and its signatures use raw types. -->
    <lint.categories>all,-processing,-module,-requires-automatic,-requires-transitive-automatic,-rawtypes,-classfile</lint.categories>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-api</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-inference</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-chat</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-model-files</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.github.tjake</groupId>
      <artifactId>jlama-core</artifactId>
      <version>${jlama.version}</version>
      <exclusions>
        <!-- Only Jlama's GPT-2 tokenizer uses it. -->
        <exclusion>
          <groupId>net.fellbaum</groupId>
          <artifactId>jemoji</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- Jlama brings these two as well, in older versions. Both read files that users download. -->
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.22.4</version>
    </dependency>
    <dependency>
      <groupId>com.hubspot.jinjava</groupId>
      <artifactId>jinjava</artifactId>
      <version>2.8.3</version>
      <exclusions>
        <exclusion>
          <groupId>com.fasterxml.jackson.core</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>com.google.code.findbugs</groupId>
          <artifactId>annotations</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-core</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <profiles>
    <!-- Jlama has no Linux arm64 build of its kernels; without them it uses the Vector API. -->
    <profile>
      <id>native-kernels</id>
      <activation>
        <os>
          <name>Linux</name>
          <arch>amd64</arch>
        </os>
      </activation>
      <dependencies>
        <dependency>
          <groupId>com.github.tjake</groupId>
          <artifactId>jlama-native</artifactId>
          <version>${jlama.version}</version>
          <classifier>linux-x86_64</classifier>
          <scope>runtime</scope>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
