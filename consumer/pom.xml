<?xml version="1.0" encoding="UTF-8"?>
<!-- A project as a user would write it, and no module of tiermem's build. scripts/check-packages.sh builds and runs it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.example</groupId>
  <artifactId>consumer</artifactId>
  <version>1</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>25</maven.compiler.release>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.tiermem</groupId>
        <artifactId>tiermem-bom</artifactId>
        <version>${tiermem.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-core</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-model-files</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-sim-backend</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-jlama</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-llama</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-arrow</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-valkey</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-micrometer</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-jmh</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
    </plugins>
  </build>
</project>
