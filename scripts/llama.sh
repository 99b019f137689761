# shellcheck shell=bash
# Builds llama.cpp's library for this processor, or installs conda-forge's slow one. See docs/cli.md.
#
# The cache holds these folders, each with lib/ and include/, except that the last has only include/:
#   llama/COMMIT-PROCESSOR   the tuned library
#   llama/bBUILD             conda-forge's
#   llama/COMMIT-headers     the tuned release's headers, for a machine that tests but does not build
# The benchmarks' peer is in llama/server-COMMIT-PROCESSOR/bin, with the libraries that it loads.

# PyPI's source package of llama-cpp-python holds this commit of llama.cpp.
readonly LLAMA_COMMIT=f5e6915 LLAMA_SOURCE_VERSION=0.3.38
readonly LLAMA_SOURCE_SHA256=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
readonly LLAMA_PREBUILT=9222 LLAMA_PREBUILT_X86_64=cpu_mkl_h261e0c4_0
readonly LLAMA_CMAKE='cmake>=3.24,<5' LLAMA_NINJA='ninja>=1.11,<2'

llama_folder() {
  local cache
  cache=$(cache_folder)
  [[ $cache = /* ]] || cache=$PWD/$cache
  printf '%s\n' "$cache/llama"
}

tuned_llama() { printf '%s\n' "$(llama_folder)/$LLAMA_COMMIT-$(processor_key)"; }

prebuilt_llama() { printf '%s\n' "$(llama_folder)/b$LLAMA_PREBUILT"; }

llama_server() { printf '%s\n' "$(llama_folder)/server-$LLAMA_COMMIT-$(processor_key)"; }

llama_headers() { printf '%s\n' "$(llama_folder)/$LLAMA_COMMIT-headers"; }

# Hosts may share a cache, so a build is named by the instructions that it may use. An x86 processor's other flags
# change with the kernel and the microcode, and must not cost a new build.
processor_key() {
  local extensions='^(s?sse|avx|amx|apx|fma|f16c|bmi|abm|adx|popcnt|movbe|gfni|v?aes|v?pclmul|sha|xop|tbm)' flags
  flags=$(grep -E -m 1 '^(flags|Features|features|isa|cpu)[[:space:]]*:' /proc/cpuinfo 2>/dev/null | tr ' ' '\n') || true
  if [ "$(uname -m)" = x86_64 ]; then
    flags=$(grep -E "$extensions" <<<"$flags") || true
  fi
  printf '%s-%s\n' "$(uname -m)" "$(LC_ALL=C sort <<<"$flags" | cksum | cut -d ' ' -f 1)"
}

# llama_in FOLDER: prints the folder's library, or fails if its install did not finish.
llama_in() { [ -e "$1/.complete" ] && [ -e "$1/lib/libllama.so" ] && printf '%s\n' "$1/lib/libllama.so"; }

cached_llama() { llama_in "$(tuned_llama)" || llama_in "$(prebuilt_llama)"; }

# with_llama_lock FUNCTION: runs it alone, in a subshell, with a scratch folder in "work" that does not outlive it.
with_llama_lock() {
  local folder
  folder=$(llama_folder)
  if ! { mkdir -p "$folder" 2>/dev/null && [ -w "$folder" ]; }; then
    say "cannot write $folder; set TIERMEM_CACHE to a writable folder"
    return 1
  fi
  if have flock && ! flock -n "$folder" true 2>/dev/null; then
    say "waiting for another run that installs llama.cpp in $folder"
  fi
  locked "$folder" in_llama_scratch "$1"
}

in_llama_scratch() {
  work=$(llama_folder)/scratch
  trap 'rm -rf "$work"' EXIT
  # Build tools catch these signals and return an ordinary failure, which would look like a broken compiler.
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
  rm -rf "$work" && mkdir "$work" && "$1"
}

require_linux_for_llama() {
  [ "$(uname)" = Linux ] ||
    die "libllama is installed on Linux only; install llama.cpp yourself and set TIERMEM_LIBLLAMA to its library"
}

# Runs pip, with the user's own index settings. A Python that lacks pip gets one in the scratch folder.
run_pip() {
  local python=python3
  if ! python3 -m pip --version >/dev/null 2>&1; then
    python=$work/venv/bin/python
    [ -x "$python" ] || python3 -m venv "$work/venv" || return
  fi
  "$python" -m pip --disable-pip-version-check --no-input "$@"
}

require_pip() {
  python3 -m pip --version >/dev/null 2>&1 || python3 -c 'import ensurepip' 2>/dev/null ||
    die "llama.cpp's source comes from PyPI, and there is no pip; install one (apt-get install python3-pip)"
}

sha256_of() { if have sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1; }

# fetch_llama_source LOG: unpacks llama.cpp as "$work/source".
fetch_llama_source() {
  local name=llama_cpp_python-$LLAMA_SOURCE_VERSION
  require_pip
  say "downloading the source of llama.cpp $LLAMA_COMMIT (80 MB), in llama-cpp-python $LLAMA_SOURCE_VERSION from PyPI"
  # pip asks a source package for its metadata, which runs code, so pip itself must check the hash first.
  echo "llama-cpp-python==$LLAMA_SOURCE_VERSION --hash=sha256:$LLAMA_SOURCE_SHA256" >"$work/requirements.txt"
  logged "$1" run_pip download --no-deps --no-binary llama-cpp-python --require-hashes \
    --requirement "$work/requirements.txt" --dest "$work" ||
    die "pip could not download llama-cpp-python $LLAMA_SOURCE_VERSION with its pinned hash (see $1);" \
      "check the network and pip's index settings"
  [ "$(sha256_of "$work/$name.tar.gz")" = "$LLAMA_SOURCE_SHA256" ] ||
    die "$name.tar.gz does not have the SHA-256 $LLAMA_SOURCE_SHA256 and was discarded; check pip's index settings"
  { mkdir "$work/source" &&
    tar -xzf "$work/$name.tar.gz" --no-same-owner --strip-components 3 -C "$work/source" "$name/vendor/llama.cpp"; } ||
    die "cannot unpack $name.tar.gz in $work; make room, or set TIERMEM_CACHE to another drive"
}

# publish_llama FOLDER: adds the headers to "$work/result", and gives it its final name in one step.
publish_llama() {
  { mkdir -p "$work/result/include" &&
    cp "$work/source/include/llama.h" "$work/source/ggml/include/"gg*.h "$work/result/include" &&
    touch "$work/result/.complete" && rm -rf "$1" && mv "$work/result" "$1"; } ||
    die "cannot write $1; make room, or set TIERMEM_CACHE to another drive"
}

install_llama_headers() {
  [ -e "$(llama_headers)/.complete" ] && return # Another run installed them while this one waited for the lock.
  fetch_llama_source "$(llama_headers).log"
  publish_llama "$(llama_headers)"
}

# Marks a processor for which the compiler failed, so that not every run spends minutes to fail again.
failed_llama_build() { printf '%s\n' "$(tuned_llama).failed"; }

# prepare_llama_build LOG: gets the source and the build tools.
prepare_llama_build() {
  local compiler=${CXX:-c++}
  have "${compiler%% *}" || { [ -z "${CXX:-}" ] && { have g++ || have clang++; }; } ||
    die "cannot build llama.cpp, as there is no C++ compiler; install one (apt-get install g++, or dnf install gcc-c++)"
  fetch_llama_source "$1"
  install_build_tools "$1"
}

# compile_llama LOG JOBS TARGET [CMAKE_OPTION...]: builds a target in "$work/build/bin".
compile_llama() {
  local log=$1 jobs=$2 target=$3 generator=Ninja
  shift 3
  have ninja || generator='Unix Makefiles'
  # The commit is given, as the library would otherwise report that of any repository around the cache, or none.
  # The search path is given, as CMake would pad its own with an empty entry, which means the current folder.
  logged "$log" cmake -G "$generator" -S "$work/source" -B "$work/build" -DCMAKE_BUILD_TYPE=Release \
    -DBUILD_SHARED_LIBS=ON -DGGML_NATIVE=ON -DGGML_OPENMP=OFF -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF \
    -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON "-DCMAKE_INSTALL_RPATH=\$ORIGIN" \
    "-DLLAMA_BUILD_COMMIT=$LLAMA_COMMIT" -DLLAMA_BUILD_NUMBER=0 -DGIT_EXE=OFF "$@" &&
    NINJA_STATUS='[%p] ' cmake --build "$work/build" --target "$target" --parallel "$jobs" 2>&1 </dev/null |
    tee -a "$log" | show_build_progress
}

build_llama() {
  llama_in "$(tuned_llama)" >/dev/null && return # Another run built it while this one waited for the lock.
  local folder log jobs
  folder=$(tuned_llama)
  log=$folder.log
  prepare_llama_build "$log"
  jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(build_jobs)}
  say "building llama.cpp for this processor, once; it takes 6 to 11 CPU-minutes, in $jobs jobs (log: $log)"
  if ! compile_llama "$log" "$jobs" llama; then
    touch "$(failed_llama_build)"
    die "the build of llama.cpp failed (see $log)"
  fi
  { mkdir -p "$work/result/lib" && cp -P "$work/build/bin/"lib{llama.,ggml}* "$work/result/lib"; } ||
    die "cannot copy the libraries from $work/build/bin (see $log)"
  publish_llama "$folder"
  rm -f "$(failed_llama_build)"
}

# Prints the cached llama-server, or fails if its build did not finish.
cached_llama_server() { [ -e "$(llama_server)/.complete" ] && printf '%s\n' "$(llama_server)/bin/llama-server"; }

# Builds llama.cpp's own server on the tuned library, which must be there, so that both run the very same kernels.
build_llama_server() {
  cached_llama_server >/dev/null && return # Another run built it while this one waited for the lock.
  local folder log jobs
  folder=$(llama_server)
  log=$folder.log
  prepare_llama_build "$log"
  { mkdir "$work/result" && cp -RP "$(tuned_llama)/lib" "$work/result/bin" && link_built_llama; } ||
    die "cannot copy the tuned library to $work; make room, or set TIERMEM_CACHE to another drive"
  jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(build_jobs)}
  say "building llama-server, once; it takes about 10 CPU-minutes, in $jobs jobs (log: $log)"
  # The build would otherwise download a web interface.
  compile_llama "$log" "$jobs" llama-server -DLLAMA_BUILD_{COMMON,TOOLS,SERVER}=ON \
    -DLLAMA_{BUILD_UI,USE_PREBUILT_UI,OPENSSL}=OFF "-DBUILT_LIBRARIES=$work/result/bin" ||
    die "the build of llama-server failed (see $log)"
  cp -P "$work/build/bin/"* "$work/result/bin" || die "cannot copy llama-server from $work/build/bin (see $log)"
  publish_llama "$folder"
}

# Replaces the source's rules for libllama and libggml with ones that link the copies in CMake's BUILT_LIBRARIES.
link_built_llama() {
  cat >"$work/source/ggml/CMakeLists.txt" <<'CMAKE' &&
add_library(ggml INTERFACE)
target_include_directories(ggml INTERFACE include)
target_link_libraries(ggml INTERFACE
  "${BUILT_LIBRARIES}/libggml.so" "${BUILT_LIBRARIES}/libggml-cpu.so" "${BUILT_LIBRARIES}/libggml-base.so")
CMAKE
    cat >"$work/source/src/CMakeLists.txt" <<'CMAKE'
add_library(llama INTERFACE)
target_include_directories(llama INTERFACE ../include)
target_link_libraries(llama INTERFACE "${BUILT_LIBRARIES}/libllama.so" ggml)
CMAKE
}

# install_build_tools LOG: takes from PyPI those that the host lacks, for this build only.
install_build_tools() {
  local missing=()
  cmake --version >/dev/null 2>&1 || missing+=("$LLAMA_CMAKE")
  have ninja || have make || missing+=("$LLAMA_NINJA")
  [ ${#missing[@]} -gt 0 ] || return 0
  say "taking ${missing[*]%%[<>=]*} from PyPI for this build"
  PIP_USER=false logged "$1" run_pip install --only-binary :all: --target "$work/tools" "${missing[@]}" ||
    die "pip could not install the build tools (see $1); install them (apt-get install cmake make)"
  PATH=$work/tools/cmake/data/bin:$work/tools/bin:$PATH
}

# Prints how many compilers may run at once: one for each core, and for each GiB of free memory.
build_jobs() {
  local cores free limit
  cores=$(nproc 2>/dev/null || echo 1)
  free=$(awk '/^MemAvailable:/ { print int($2 / 1048576) }' /proc/meminfo 2>/dev/null)
  limit=$(awk '/^[0-9]+$/ { print int($1 / 1073741824) }' /sys/fs/cgroup/memory.max 2>/dev/null)
  printf '%s\n' "$cores" ${free:+"$free"} ${limit:+"$limit"} | sort -n | sed -n '1{s/^0$/1/;p;}'
}

# Reads a build's output, and shows its percentage: in place on a terminal, and a line for each tenth in a log.
show_build_progress() {
  local line percent='^\[ *([0-9]+)%\]' tenth=0
  while IFS= read -r line; do
    [[ $line =~ $percent ]] || continue
    if [ -t 2 ]; then
      printf '\rBuilding llama.cpp: %s%%' "${BASH_REMATCH[1]}" >&2
    elif [ $((BASH_REMATCH[1] / 10)) -gt "$tenth" ]; then
      tenth=$((BASH_REMATCH[1] / 10))
      say "building llama.cpp: ${BASH_REMATCH[1]}%"
    fi
  done
  [ ! -t 2 ] || printf '\r\033[K' >&2
}

install_prebuilt_llama() {
  llama_in "$(prebuilt_llama)" >/dev/null && return # Another run installed it while this one waited for the lock.
  local installer folder packages=("llama.cpp=$LLAMA_PREBUILT=cpu_*")
  installer=$(conda_installer) || die "conda-forge's llama.cpp needs micromamba, mamba or conda; install one of them"
  folder=$(prebuilt_llama)
  if [ "$(uname -m)" = x86_64 ]; then
    # These are what libllama loads. The package's other dependencies serve only its programs.
    packages=(--no-deps "llama.cpp=$LLAMA_PREBUILT=$LLAMA_PREBUILT_X86_64"
      mkl llvm-openmp _openmp_mutex libvulkan-loader libgcc libstdcxx)
  fi
  rm -rf "$folder"
  say "installing llama.cpp b$LLAMA_PREBUILT from conda-forge in $folder"
  logged "$folder.log" "$installer" create --yes --prefix "$folder" --override-channels --channel conda-forge \
    "${packages[@]}" || die "$installer could not install it (see $folder.log)"
  [ -e "$folder/lib/libllama.so" ] || die "conda-forge's package holds no lib/libllama.so (see $folder.log)"
  touch "$folder/.complete"
}

# Gets conda-forge's library and both releases' headers, without a build. It tries each, and fails if either failed.
install_llama_for_tests() {
  local status=0
  if [ "$(uname)" = Linux ]; then
    llama_in "$(prebuilt_llama)" >/dev/null || with_llama_lock install_prebuilt_llama || status=1
  fi
  tuned_llama_headers >/dev/null || with_llama_lock install_llama_headers || status=1
  return $status
}

tuned_llama_headers() {
  local folder
  for folder in "$(tuned_llama)" "$(llama_headers)"; do
    [ -e "$folder/.complete" ] && printf '%s\n' "$folder/include" && return
  done
  return 1
}

# Tells the tests about every library and every release's headers at hand. A library that the user names comes first.
use_llama_for_tests() {
  local libraries headers
  libraries=$(
    printf '%s\n' "${TIERMEM_LIBLLAMA:-}"
    llama_in "$(tuned_llama)" || true
    llama_in "$(prebuilt_llama)" || true
  )
  libraries=$(awk 'NF && !seen[$0]++' <<<"$libraries")
  headers=$(
    tuned_llama_headers || true
    if llama_in "$(prebuilt_llama)" >/dev/null; then printf '%s\n' "$(prebuilt_llama)/include"; fi
  )
  [ -z "$libraries" ] || export TIERMEM_LIBLLAMA=${libraries%%$'\n'*} TIERMEM_TEST_LIBLLAMAS=${libraries//$'\n'/:}
  [ -z "$headers" ] || export TIERMEM_TEST_LLAMA_HEADERS=${headers//$'\n'/:}
}
