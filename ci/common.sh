# shellcheck shell=bash
# Shared by the scripts beside it. Source it from the root of the checkout.

# need PACKAGE...: installs the Debian packages that are missing.
need() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system: assuming that these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# use_llvm VERSION: installs that LLVM and its clang, and sets cargo_flags to build against it.
use_llvm() {
  local version=$1 minor=$(($1 >= 18))
  need build-essential "llvm-$version-dev" "clang-$version"
  # llvm-sys would otherwise take a newer LLVM that comes first on the PATH.
  [[ ! -d /usr/lib/llvm-$version ]] || export "LLVM_SYS_$version${minor}_PREFIX=/usr/lib/llvm-$version"
  cargo_flags=(--locked)
  if ((version != 14)); then
    cargo_flags+=(--no-default-features --features "cli,prefer-dynamic,llvm$version-$minor")
    cargo_flags+=(--target-dir "${CARGO_TARGET_DIR:-target}/llvm$version")
  fi
}
