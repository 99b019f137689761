# shellcheck shell=bash
# Fetches NVIDIA's headers, stub library and assembler, and builds the test double of libcuda and libcufile.
# See docs/devices.md.

readonly CUDA_VERSION=13.2
readonly CUFILE_VERSION=1.17

cuda_kit() { printf '%s\n' "$(cache_folder)/cuda-$CUDA_VERSION"; }

have_cuda_kit() { [ -e "$(cuda_kit)/cuda.h" ] && [ -e "$(cuda_kit)/cufile.h" ]; }

install_cuda_kit() {
  have_cuda_kit && return
  local installer kit arch target
  installer=$(conda_installer) || die "the CUDA tests take NVIDIA's files from conda-forge; install micromamba or conda"
  case $(uname -sm) in
  'Linux x86_64') arch=linux-64 target=x86_64-linux ;;
  'Linux aarch64') arch=linux-aarch64 target=sbsa-linux ;;
  *) die "the CUDA tests need Linux on x86-64 or arm64" ;;
  esac
  kit=$(cuda_kit)
  rm -rf "$kit" && mkdir -p "$kit" || exit
  say "installing cuda.h, cufile.h, the stub library and ptxas from conda-forge in $kit"
  logged "$kit.log" "$installer" create --yes --no-deps --prefix "$kit/conda" --override-channels --channel conda-forge \
    "cuda-cudart-dev_$arch=$CUDA_VERSION" "cuda-driver-dev_$arch=$CUDA_VERSION" "cuda-nvcc-tools=$CUDA_VERSION" \
    "libcufile-dev=$CUFILE_VERSION" ||
    die "$installer could not install them (see $kit.log)"
  # The headers come last, as they mark a whole kit.
  cp "$kit/conda/bin/ptxas" "$kit/conda/targets/$target/"{lib/stubs/libcuda.so,include/cuda.h,include/cufile.h} "$kit" || exit
  rm -rf "$kit/conda"
}

# Prints why the CUDA tests cannot run, or nothing.
cuda_obstacle() {
  if [ "$(uname)" != Linux ]; then
    echo "they need Linux"
  elif ! have gcc; then
    echo "gcc is not installed (apt-get install gcc libc6-dev)"
  elif ! have_cuda_kit; then
    echo "NVIDIA's headers are not installed (scripts/with-cuda-double.sh true)"
  fi
}

# use_cuda_double FOLDER: builds the double there, and tells the tests where it and the kit are.
use_cuda_double() {
  gcc -shared -fPIC -fvisibility=hidden -pthread -O2 -g -Wall -Wextra -Werror -isystem "$(cuda_kit)" \
    -o "$1/libcuda-double.so" "$ROOT"/tiermem-native-shim/src/test/c/*.c || return
  TIERMEM_TEST_CUDA_KIT=$(cuda_kit)
  export TIERMEM_TEST_CUDA_KIT TIERMEM_TEST_CUDA_DOUBLE=$1/libcuda-double.so
}
