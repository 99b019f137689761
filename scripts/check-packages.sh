#!/usr/bin/env bash
# Tries what a build has published as a user would: the BOM, the jars, the archive, and the consumer project.
set -euo pipefail

ROOT=$(CDPATH='' cd -P "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/common.sh
. "$ROOT/scripts/common.sh"
# shellcheck source=scripts/jdk.sh
. "$ROOT/scripts/jdk.sh"
# shellcheck source=scripts/maven.sh
. "$ROOT/scripts/maven.sh"
# shellcheck source=scripts/build.sh
. "$ROOT/scripts/build.sh"

if [ $# != 1 ] || [ ! -d "$1/io/tiermem" ]; then
  die "usage: scripts/check-packages.sh FOLDER, after ./mvnw deploy -DaltDeploymentRepository=staged::file:FOLDER"
fi
require_jdk
version=$(project_version)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
chmod 755 "$work"
installed=$work/repository/io/tiermem

# Lays the artifacts out as "mvn install" would, which has no time stamps in its names. A <repository> in the consumer
# would do too, but a mirror in the user's settings would hide it.
install_staged() {
  local file name
  for file in "$1"/io/tiermem/*/"$version"/*.{jar,pom}; do
    name=$(sed -E 's/-[0-9]{8}\.[0-9]{6}-[0-9]+([.-][a-z.]+)$/-SNAPSHOT\1/' <<<"${file#"$1"/io/tiermem/}")
    mkdir -p "$installed/${name%/*}"
    cp "$file" "$installed/$name"
  done
}

check_bom() {
  local bom=$installed/tiermem-bom/$version/tiermem-bom-$version.pom libraries name kind
  libraries=$(find "$installed" -name '*.jar' | awk -F/ '{ print $(NF - 2) }' | LC_ALL=C sort -u)
  for name in $libraries; do
    bom_artifacts "$bom" | grep -qx "$name" ||
      die "$name is not in tiermem-bom/pom.xml; add it, or set maven.deploy.skip in its POM if it is no library"
  done
  for name in $(bom_artifacts "$bom"); do
    for kind in '' -sources -javadoc; do
      [ -s "$installed/$name/$version/$name-$version$kind.jar" ] ||
        die "the BOM names $name, but the build published no $name-$version$kind.jar"
    done
  done
  if grep -q '<parent>' "$bom"; then die "the published BOM has a parent, which would manage other projects' versions"; fi
  grep -qF "<version>$version</version>" "$ROOT/README.md" || die "README.md does not install version $version"
  echo "The BOM names all $(grep -c . <<<"$libraries") libraries, each with its sources and Javadoc"
}

# Leaves the demo model in $work/home/cache.
check_archive() (
  mkdir -p "$work/read only" "$work/home" "$work/links"
  tar -xzf "$ROOT/tiermem-cli/target/tiermem-$version.tar.gz" -C "$work/read only"
  ln -s "../read only/tiermem-$version/bin/tiermem" "$work/links/tiermem"
  chmod -R a-w "$work/read only"
  chmod 777 "$work/home"
  cd "$work/home"
  tiermem=(env -i "PATH=$work/links:$PATH" "JAVA_HOME=$JAVA_HOME" "TIERMEM_CACHE=$work/home/cache" tiermem)
  # Permissions do not bind root. Its JDK or its temporary folder may be closed to others, though.
  nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  if "${nobody[@]}" test -x "$JAVA_HOME/bin/java" -a -w "$work/home" 2>/dev/null; then
    tiermem=("${nobody[@]}" "${tiermem[@]}")
  fi
  [ "$("${tiermem[@]}" --version 2>&1)" = "tiermem $version" ] || die "the archive does not print its version, or not only that"
  [[ $("${tiermem[@]}" bench lease 2>&1) = *'./tiermem bench lease in a clone'* ]] ||
    die "the archive does not say where the benchmarks are"
  [[ $("${tiermem[@]}" generate --model demo --tokens 2 --json | tr -d ' \n') =~ \"token_ids\":\[[0-9] ]] ||
    die "the archive generated no token"
  check_server "${tiermem[@]}"
  echo "The archive ran and served from a read-only folder, through a link"
)

# check_server COMMAND...: the signal goes to the script's own process, as a service manager would send it.
check_server() {
  local server url reply=
  mkfifo "$work/ready"
  "$@" serve --model demo --port 0 >"$work/ready" &
  server=$!
  if read -r -t 120 _ url <"$work/ready"; then
    reply=$(curl --silent --noproxy '*' --max-time 120 "$url/completions" --data '{"prompt": [5], "max_tokens": 1}' &&
      curl --silent --noproxy '*' --max-time 120 "${url%/v1}/metrics") || true
  fi
  kill "$server" || true
  wait "$server" || die "the archive's server did not exit with 0 on SIGTERM"
  [[ $reply = *'"prompt_tokens":1'*tiermem_tier_used_bytes* ]] || die "the archive's server gave no answer or no metrics: $reply"
}

# run_consumer PATH-KIND JAVA-OPTIONS...: it needs the optimising compiler, without which the Vector API takes minutes.
run_consumer() {
  mkdir "$work/$1"
  if ! "$JAVA_HOME/bin/java" --add-modules=jdk.incubator.vector \
    --sun-misc-unsafe-memory-access=allow "${@:2}" "$work/home/cache/demo" "$work/$1" >"$work/log" 2>&1; then
    cat "$work/log"
    die "the consumer failed on the $1 path"
  fi
  # An answer that the README prints may stand before it on the line.
  grep -o "The consumer ran on the $1 path$" "$work/log" || die "the consumer did not finish on the $1 path: $(cat "$work/log")"
}

check_consumer() {
  local project=$work/consumer main=org.example.consumer.Main jars
  cp -R "$ROOT/consumer" "$project"
  cp -R "$ROOT/.mvn" "$project" # For the options of Maven's own JVM.
  awk -f "$project/readme.awk" "$ROOT/README.md" >"$project/src/main/java/org/example/consumer/Readme.java"
  maven --quiet --file "$project/pom.xml" "-Dtiermem.version=$version" "-Dmaven.repo.local=$work/repository" \
    "-Dmaven.repo.local.tail=${HOME:-}/.m2/repository" \
    test "$DEPENDENCY_PLUGIN:build-classpath" -DincludeScope=runtime -Dmdep.outputFile=target/jars ||
    die "the consumer did not build, or its pool failed the contract; a method lineN in Readme.java is the block at line N of README.md"
  jars=$project/target/classes:$(cat "$project/target/jars")
  run_consumer class --enable-native-access=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED -cp "$jars" $main
  # Jlama's native jar shares a package with its other one, so it cannot be a module.
  jars=$(tr : '\n' <<<"$jars" | grep -v /jlama-native- | paste -s -d : -)
  run_consumer module --enable-native-access=io.tiermem.shim --add-opens=java.base/java.nio=org.apache.arrow.memory.core \
    --add-modules=org.apache.arrow.memory.unsafe --module-path "$jars" --module org.example.consumer/$main
}

install_staged "$1"
check_bom
check_archive
check_consumer
