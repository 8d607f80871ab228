#!/usr/bin/env bash
# Installs what is missing, and says so.
#   scripts/setup.sh fuzz
#   scripts/setup.sh build FOLDER       the folder is for nvcc, if the machine has none
#   scripts/setup.sh test|lint|subjects|wheel VENV
set -euo pipefail
here=$(dirname "$0")

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  [[ $(dpkg-query -W -f '${Status}' "$1" 2>/dev/null) == *" installed" ]]
}

update_lists() {
  [[ -n ${lists_are_fresh:-} ]] || as_root apt-get update -qq
  lists_are_fresh=1
}

# Whether this system has the package, or could install it. Ubuntu lacks some of Debian's.
is_available() {
  command -v dpkg-query >/dev/null || return 1
  is_installed "$1" && return
  update_lists
  [[ $(LC_ALL=C apt-cache policy "$1") == *"Candidate: "[0-9]* ]]
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system. These packages, or their equivalents, must be installed: $*"
    return
  fi
  local missing=() package
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing missing packages: ${missing[*]}"
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_python VENV NAME PIP-ARGUMENTS...; the stamp holds what was installed.
install_python() {
  local venv=$1 stamp=$1/$2.installed wanted
  shift 2
  wanted=$(echo "${@##*/}"; [[ $1 != -r ]] || cat "$2")
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return

  echo "Installing Python packages into $venv: ${wanted//$'\n'/ }"
  if [[ ! -x $venv/bin/pip ]]; then
    install_packages python3-venv
    python3 -m venv "$venv"
  fi
  "$venv/bin/pip" install --quiet "$@"
  echo "$wanted" >"$stamp"
}

install_nvcc() {
  sh "$here/../cmake/find_nvcc.sh" "$1/nvidia/cu13/bin/nvcc" >/dev/null && return
  echo "There is no nvcc, so NVIDIA's wheels of it are installed. They have NVIDIA's own licence."
  install_python "$1/installer" nvcc --upgrade --target "$1" 'cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.*'
}

install_browser() {
  if is_available chromium; then
    install_packages chromium
  elif [[ ! -f $1/browser.tried ]]; then
    "$1/bin/playwright" install --with-deps --only-shell chromium ||
      echo "Chromium could not be downloaded, so the tests of report.html will be skipped."
    touch "$1/browser.tried"
  fi
}

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "attncheck needs Linux on x86-64 with AVX2, and this is $(uname -sm). Arm is not supported." >&2
  exit 1
fi

case ${1:-} in
  build)
    install_packages g++ cmake ninja-build pkgconf ccache libboost-dev libcli11-dev libeigen3-dev \
      libfmt-dev libhwy-dev liblz4-dev libopenblas-pthread-dev libpugixml-dev libzip-dev \
      libzstd-dev nlohmann-json3-dev
    install_nvcc "${2:-${XDG_CACHE_HOME:-$HOME/.cache}/attncheck/cuda}"
    ;;
  test)
    install_packages doctest-dev python3-dev
    install_python "$2" test -r "$here/requirements-test.txt"
    install_browser "$2"
    # Only its C++ headers are used.
    install_python "$2" cute --no-deps nvidia-cutlass==4.2.0.0
    # The driver is tested with the newest Triton too, beside the one that PyTorch pins.
    install_python "$2" newest-triton --no-deps --upgrade --target "$2/newest-triton" triton==3.9.0
    ;;
  subjects)
    # The kernels' packages depend on many gigabytes. The first list has what they really import.
    install_python "$2" subjects -r "$here/requirements-subjects.txt"
    install_python "$2" kernels -r "$here/requirements-subject-kernels.txt" --no-deps --ignore-requires-python
    ;;
  wheel)
    install_packages python3-dev
    install_python "$2" wheel -r "$here/requirements-wheel.txt"
    ;;
  fuzz)
    install_packages clang-22 doctest-dev libclang-rt-22-dev libomp-22-dev
    ;;
  lint)
    install_python "$2" lint -r "$here/requirements-lint.txt"
    if is_available clang-tidy-22; then
      install_packages clang-format-22 clang-tidy-22 libomp-22-dev
    else
      install_python "$2" clang clang-format==22.1.8 clang-tidy==22.1.8
      for tool in clang-format clang-tidy; do ln -sf "$tool" "$2/bin/$tool-22"; done
    fi
    ;;
  *)
    echo "usage: $0 fuzz | build FOLDER | test|lint|subjects|wheel VENV" >&2
    exit 2
    ;;
esac
