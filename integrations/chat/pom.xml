<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.tiermem</groupId>
    <artifactId>tiermem-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>tiermem-chat</artifactId>
  <description>Renders chat templates and decodes streams of tokens; internal to tiermem</description>

  <dependencies>
    <dependency>
      <groupId>io.tiermem</groupId>
      <artifactId>tiermem-api</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <profiles>
    <!-- There is no public API to compare, and japicmp fails if the earlier commit lacks the jar. -->
    <profile>
      <id>compare-api</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.github.siom79.japicmp</groupId>
            <artifactId>japicmp-maven-plugin</artifactId>
            <configuration>
              <skip>true</skip>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
