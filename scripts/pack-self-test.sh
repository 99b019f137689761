#!/usr/bin/env bash
# Packs the self-test with a Java runtime, for a machine of this architecture that has no Java and no network.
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

readonly NAME=tiermem-self-test MOST_BYTES=45000000

if [ $# -gt 1 ] || [[ ${1:-} == -* ]]; then
  echo "Usage: scripts/pack-self-test.sh [ARCHIVE]   Default: target/$NAME.tar.gz"
  [[ $1 == -h || $1 == --help ]]
  exit
fi
archive=${1:-$ROOT/target/$NAME.tar.gz}
[ "$(uname)" = Linux ] || die "the archive takes this machine's Java, so pack it on Linux"
[ ! -d "$archive" ] || die "$archive is a folder; name a file, such as $NAME.tar.gz"
mkdir -p "$(dirname "$archive")" 2>/dev/null || true
[ -w "$(dirname "$archive")" ] || die "cannot write $archive; name a file in a writable folder"

require_jdk
require_build tiermem-cli

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/$NAME/lib"
cp "$(jar_folder tiermem-cli)"/{tiermem-,picocli-,jackson-{core,databind,annotations,dataformat-csv}-,slf4j-}*.jar \
  "$work/$NAME/lib"
"$JAVA_HOME/bin/jlink" --add-modules java.base --strip-java-debug-attributes --no-header-files --no-man-pages \
  --output "$work/$NAME/java" || die "jlink failed; use a JDK that has its jmods, such as Temurin's"

# It calls no other program, so it needs no PATH.
cat >"$work/$NAME/run" <<'SCRIPT'
#!/bin/sh
case $0 in */*) here=${0%/*} ;; *) here=. ;; esac
exec "$here/java/bin/java" --enable-native-access=ALL-UNNAMED ${TIERMEM_JAVA_OPTS:-} -cp "$here/lib/*" \
  io.tiermem.cli.Main doctor --self-test "$@"
SCRIPT
chmod +x "$work/$NAME/run"

tar -czf "$archive" --owner=0 --group=0 -C "$work" "$NAME"
bytes=$(wc -c <"$archive")
[ "$bytes" -lt $MOST_BYTES ] || die "$archive has $bytes bytes, over the limit of $MOST_BYTES; use another JDK"
say "packed $((bytes / 1000000)) MB; unpack it on the other machine and start $NAME/run"
echo "$archive"
