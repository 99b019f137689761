#!/usr/bin/env bash
# Fails if the working tree breaks the public API of an earlier commit. See docs/cli.md.
set -euo pipefail

ROOT=$(CDPATH='' cd -P "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/common.sh
. "$ROOT/scripts/common.sh"
# shellcheck source=scripts/jdk.sh
. "$ROOT/scripts/jdk.sh"
# shellcheck source=scripts/maven.sh
. "$ROOT/scripts/maven.sh"

if [ $# != 1 ] || [[ $1 == -* ]]; then
  echo "Usage: scripts/compare-api.sh COMMIT   Fails if the working tree breaks that commit's public API."
  [[ ${1:-} == -h || ${1:-} == --help ]]
  exit
fi
commit=$(git -C "$ROOT" rev-parse --quiet --verify "$1^{commit}") ||
  die "'$1' is no commit of this clone; give a tag, a branch or a hash, and fetch it if the clone is shallow"
require_jdk

earlier=$ROOT/target/api/$commit
quick=(--no-transfer-progress --also-make -Dmaven.test.skip=true -Dtiermem.quick)

# Prints the libraries of the earlier commit, as a list for --projects. One without a BOM is read by today's.
earlier_libraries() {
  local bom=$earlier/tiermem-bom/pom.xml name
  [ -e "$bom" ] || bom=$ROOT/tiermem-bom/pom.xml
  for name in $(bom_artifacts "$bom"); do
    if git -C "$ROOT" grep --quiet "^  <artifactId>$name<" "$commit" -- '*pom.xml'; then echo ":$name"; fi
  done | paste -s -d , -
}

build_earlier() {
  local name
  say "building $1 (log: $earlier.log)"
  logged "$earlier.log" maven --file "$earlier/pom.xml" --projects "$libraries" "${quick[@]}" package ||
    die "$1 did not build; see $earlier.log"
  mkdir "$earlier/gathered"
  for name in ${libraries//[:,]/ }; do
    find "$earlier" -path "$earlier/*target/$name-[0-9]*.jar" -exec cp {} "$earlier/gathered/$name.jar" \;
  done
  mv "$earlier/gathered" "$earlier/jars"
}

# The API is the packages that the earlier modules exported to everyone.
earlier_packages() {
  local jar
  for jar in "$earlier"/jars/*.jar; do
    "$JAVA_HOME/bin/jar" --describe-module --file "$jar"
  done | sed -n 's/^exports //p' | paste -s -d ';' -
}

if [ ! -d "$earlier/jars" ]; then
  rm -rf "$earlier" && mkdir -p "$earlier"
  git -C "$ROOT" archive "$commit" | tar -xf - -C "$earlier"
fi
libraries=$(earlier_libraries)
[ -n "$libraries" ] || die "$1 has none of tiermem's libraries; give a later commit"
for name in ${libraries//[:,]/ }; do
  bom_artifacts "$ROOT/tiermem-bom/pom.xml" | grep -qx "$name" || die "$name is in the BOM of $1, and is gone"
done
[ -d "$earlier/jars" ] || build_earlier "$1"

packages=$(earlier_packages)
log=$ROOT/target/api/compare.log
say "comparing ${packages//;/, } (log: $log)"
if ! logged "$log" maven --projects "$libraries" "${quick[@]}" -Pcompare-api "-Dapi.jars=$earlier/jars" \
  "-Dapi.modules=$(tr -d : <<<"$libraries" | tr , '|')" "-Dapi.packages=$packages" package; then
  grep -m 5 '^\[ERROR\] .' "$log" | grep -v 'To see the full\|Re-run Maven\|For more information\|\] \[Help' >&2 || true
  die "the API of $1 is broken, or the build failed; see above, and the module's target/japicmp"
fi
say "compatible with $1; each module's target/japicmp lists what is new"
