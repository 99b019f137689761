# shellcheck shell=bash
# Starts the JVM, for ./tiermem and for the archive's bin/tiermem.

# prepare_java FOLDER: sets the array "java" to a JVM, with its options, that runs the folder's jars.
prepare_java() {
  local extra
  [[ $1 != *:* ]] || die "Java cannot load jars from $1, as the path has a colon; rename or move that folder"
  # tiermem needs only the first flag; the other two are for Jlama.
  java=("$JAVA_HOME/bin/java" --enable-native-access=ALL-UNNAMED
    --add-modules=jdk.incubator.vector --sun-misc-unsafe-memory-access=allow -cp "$1/*")
  java+=("-Dtiermem.scripts=$ROOT/scripts") # Java runs install-llama.sh from there when a GGUF model needs it.
  read -r -a extra <<<"${TIERMEM_JAVA_OPTS:-}"
  java+=(${extra[@]+"${extra[@]}"})

  # Java reads arguments and file names as ASCII in the C locale, which is the default in containers.
  if [ "$(locale charmap 2>/dev/null)" = ANSI_X3.4-1968 ]; then
    export LC_ALL=C.UTF-8
  fi
}

exec_command_line() {
  if [ -t 2 ]; then
    java+=("-Dtiermem.columns=$(stty size <&2 | cut -d ' ' -f 2)")
  fi
  # No flag silences the JVM's notice about the incubator module. So the JVM starts behind a filter, and the command
  # line takes the real standard error back from descriptor 3.
  exec "${java[@]}" -Dtiermem.stderr=3 io.tiermem.cli.Main "$@" 3>&2 \
    2> >(grep -v '^WARNING: Using incubator modules' >&2)
}
