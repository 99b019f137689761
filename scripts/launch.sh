# shellcheck shell=bash
# Starts the JVM, for ./tiermem and for the archive's bin/tiermem.

# prepare_java FOLDER: sets the array "java" to a JVM, with its options, that runs the folder's jars.
prepare_java() {
  local extra
  [[ $1 != *:* ]] || die "Java cannot load jars from $1, as the path has a colon; rename or move that folder"
  # tiermem needs only the first flag. The second is for Jlama and the benchmarks' peers.
  java=("$JAVA_HOME/bin/java" --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow -cp "$1/*")
  java+=("-Dtiermem.scripts=$ROOT/scripts") # Java runs install-llama.sh from there when a GGUF model needs it.
  read -r -a extra <<<"${TIERMEM_JAVA_OPTS:-}"
  java+=(${extra[@]+"${extra[@]}"})

  # Java reads arguments and file names as ASCII in the C locale, which is the default in containers.
  if [ "$(locale charmap 2>/dev/null)" = ANSI_X3.4-1968 ]; then
    export LC_ALL=C.UTF-8
  fi
}

# Jlama needs the Vector API. The JVM prints a warning about it, so only the commands that run Jlama load it.
add_vector_api() { java+=(--add-modules=jdk.incubator.vector); }

exec_command_line() {
  if [ -t 2 ]; then
    java+=("-Dtiermem.columns=$(stty size <&2 | cut -d ' ' -f 2)")
  fi
  case ${1:-} in generate | serve) add_vector_api ;; esac
  exec "${java[@]}" io.tiermem.cli.Main "$@"
}
