#!/usr/bin/env bash
# Prints the path of a libllama.so in tiermem's cache, after putting one there if need be. See docs/cli.md.
set -euo pipefail

ROOT=$(CDPATH='' cd -P "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/common.sh
. "$ROOT/scripts/common.sh"
# shellcheck source=scripts/llama.sh
. "$ROOT/scripts/llama.sh"

usage() {
  cat <<'TEXT'
Usage: install-llama.sh [OPTION]   Prints the path of libllama.so, and its progress on standard error.
  (none)       The library built for this processor. It is built once; if that fails, conda-forge's slow one.
  --tuned      The same, but it tries a failed build again, and does not fall back.
  --prebuilt   conda-forge's library only.
  --cached     The best library in the cache. It downloads nothing, and exits with 1 if there is none.
  --server     The path of llama.cpp's own llama-server instead, built once on the tuned library.
TEXT
}

tuned() { llama_in "$(tuned_llama)" || { with_llama_lock build_llama && llama_in "$(tuned_llama)"; }; }

prebuilt() { llama_in "$(prebuilt_llama)" || { with_llama_lock install_prebuilt_llama && llama_in "$(prebuilt_llama)"; }; }

server() { cached_llama_server || { tuned >/dev/null && with_llama_lock build_llama_server && cached_llama_server; }; }

best() {
  llama_in "$(tuned_llama)" && return
  if [ -e "$(failed_llama_build)" ] && llama_in "$(prebuilt_llama)" >/dev/null; then
    say "an earlier build of llama.cpp failed (see $(tuned_llama).log)"
  else
    local status=0
    tuned || status=$?
    # A build that a signal ended is no reason to download something else.
    [ $status != 0 ] && [ $status -lt 128 ] || return $status
  fi
  prebuilt || die "found no way to get libllama; mend either cause above, or set TIERMEM_LIBLLAMA to your own libllama.so"
  say "warning: using conda-forge's libllama, which lacks this processor's vector instructions and is up to 9 times" \
    "slower; for the fast one, mend the cause above and run $ROOT/scripts/install-llama.sh --tuned"
}

trap 'exit 130' INT
case "$*" in
'') require_linux_for_llama && best ;;
--tuned) require_linux_for_llama && tuned ;;
--prebuilt) require_linux_for_llama && prebuilt ;;
--server) require_linux_for_llama && server ;;
--cached) cached_llama ;;
-h | --help) usage ;;
*)
  say "unknown argument '$*'; use --tuned, --prebuilt, --cached, --server or none"
  exit 2
  ;;
esac
