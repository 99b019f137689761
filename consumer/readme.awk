# Turns a README into the class Readme, with one method for each Java block, named after the block's line.

/^ *```java/ {
  inside = 1
  calls = calls "line" NR "();\n"
  methods = methods "void line" NR "() throws Exception {\n"
  next
}
inside && /^ *```/ {
  inside = 0
  methods = methods "}\n"
}
inside && /^ *import / { imports = imports $0 "\n"; next }
inside { methods = methods $0 "\n" }

END {
  print "package org.example.consumer;"
  n = split("io.tiermem io.tiermem.api io.tiermem.inference io.tiermem.jlama io.tiermem.models java.lang.foreign java.nio.file java.util", packages)
  for (i = 1; i <= n; i++) print "import " packages[i] ".*;"
  print imports "final class Readme extends ReadmeContext {"
  print "Readme(TieredMemory memory, Path modelDir, Path dir) { super(memory, modelDir, dir); }"
  print "@Override void runEachBlock() throws Exception {\n" calls "}\n" methods "}"
}
