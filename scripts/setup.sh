#!/usr/bin/env bash
# Installs what is missing, and says so.
#   scripts/setup.sh build|fuzz
#   scripts/setup.sh test|lint|subjects VENV
set -euo pipefail
here=$(dirname "$0")

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system. These packages, or their equivalents, must be installed: $*"
    return
  fi
  local missing=() sudo=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *" installed" ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing missing packages: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_python VENV NAME PIP-ARGUMENTS...; the stamp holds what was installed.
install_python() {
  local venv=$1 stamp=$1/$2.installed wanted
  shift 2
  wanted=$(echo "${@##*/}"; [[ $1 != -r ]] || cat "$2")
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return

  echo "Installing Python packages into $venv: ${wanted//$'\n'/ }"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet "$@"
  echo "$wanted" >"$stamp"
}

case ${1:-} in
  build)
    install_packages g++ cmake ninja-build pkgconf ccache libboost-dev libcli11-dev libeigen3-dev \
      libfmt-dev libhwy-dev libopenblas-pthread-dev libpugixml-dev libzip-dev libzstd-dev \
      nlohmann-json3-dev
    ;;
  test)
    install_packages chromium doctest-dev python3-dev python3-venv
    install_python "$2" test -r "$here/requirements-test.txt"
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
  fuzz)
    install_packages clang-22 doctest-dev libclang-rt-22-dev libomp-22-dev
    ;;
  lint)
    install_packages clang-format-22 clang-tidy-22 libomp-22-dev
    install_python "$2" lint -r "$here/requirements-lint.txt"
    ;;
  *)
    echo "usage: $0 build | fuzz | test VENV | lint VENV | subjects VENV" >&2
    exit 2
    ;;
esac
