<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.tiermem</groupId>
    <artifactId>tiermem-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>tiermem-planner</artifactId>
  <description>The capacity planner and trace replay; internal to tiermem</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-model-files</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-sim-backend</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-trace</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.22.4</version>
    </dependency>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-jlama</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
