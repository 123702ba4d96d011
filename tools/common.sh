# shellcheck shell=bash
# What the scripts share: where things are, installing packages, and building.
# Everything here writes to standard error only, so a script's output can be piped.
set -o pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

# A bundle is a folder made by tools/bundle. It is already built and brings its own Lua.
in_bundle() { [[ -d $root/bundled ]]; }

if in_bundle; then
  build=$root/build
else
  build=$(realpath -m "${LUNATILE_BUILD:-$root/build}")
fi

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0#"$root"/}: $*"
  exit 1
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  say "$output"
  return 1
}

on_path() { command -v "$1" >/dev/null; }

# The scripts and specs call Lua 5.4 by Debian's name. Fedora and conda-forge call it lua.
if ! in_bundle && ! on_path lua5.4 && [[ $(lua -v 2>/dev/null) == 'Lua 5.4.'* ]]; then
  mkdir -p "$build/aliases"
  ln -sf "$(realpath "$(command -v lua)")" "$build/aliases/lua5.4"
  PATH=$build/aliases:$PATH
fi

# Whether what a Debian package provides is here, however it was installed.
provided() {
  case $1 in
    build-essential) on_path cc && on_path c++ && on_path make ;;
    liblua5.4-dev)
      pkg-config --exists lua5.4 || pkg-config --exists lua-5.4 || pkg-config --exists lua54 ||
        { pkg-config --exists 'lua >= 5.4' && pkg-config --exists 'lua < 5.5'; }
      ;;
    libedit-dev) pkg-config --exists libedit ;;
    libyaml-dev) pkg-config --exists yaml-0.1 ;;
    libsqlite3-dev) pkg-config --exists sqlite3 ;;
    libdlpack-dev) cc -E -include dlpack/dlpack.h - </dev/null >/dev/null ;;
    lua-busted) on_path busted && lua5.4 -e 'require "busted.core"' ;;
    dpkg-dev) on_path dpkg-shlibdeps ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null ;;
    python3-numpy) python3 -c 'import numpy' || /usr/bin/python3 -c 'import numpy' ;;
    lua-check) on_path luacheck ;;
    *) on_path "$1" ;;
  esac 2>/dev/null
}

# Installs those of the named packages that are missing.
need() {
  local package missing=() sudo=()
  for package; do
    provided "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  on_path apt-get || die "install your system's equivalent of these Debian packages: ${missing[*]}"
  if ((EUID != 0)); then
    on_path sudo || die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120)
  # One unreachable source fails the update, yet the others may have all that is needed.
  quietly "${apt[@]}" update </dev/null || true
  quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null ||
    die "could not install ${missing[*]}"
}

# Usage: from_conda_forge PACKAGE=VERSION
# Installs what Debian and Ubuntu do not package, once, and prints its prefix.
from_conda_forge() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/lunatile-tools/${1/=/-}
  if ! compgen -G "$prefix/conda-meta/${1/=/-}*.json" >/dev/null; then
    on_path micromamba || die "install micromamba, to fetch $1 with"
    say "Installing $1 in $prefix"
    quietly micromamba create -y -p "$prefix" -c conda-forge "$1" </dev/null ||
      die "could not install $1"
  fi
  echo "$prefix"
}

# Brings $build up to date, after installing what that takes and any other packages named.
# LUNATILE_CMAKE_OPTIONS holds options for CMake, which remembers them. make_target, if set, names
# the one thing to build.
prepare() {
  in_bundle && return
  need build-essential cmake pkg-config liblua5.4-dev libedit-dev libyaml-dev libsqlite3-dev \
    libdlpack-dev "$@"
  mkdir -p "$build"
  local options
  read -ra options <<<"${LUNATILE_CMAKE_OPTIONS:-}"
  {
    flock 9 # Two scripts at once would write the same object files.
    if [[ ! -x $build/lunatile ]] || ((${#options[@]})); then
      say "Building in $build"
      # Of CMake's progress lines, only ours are shown: which CUDA toolkit, or how to get one.
      cmake -S "$root" -B "$build" "${options[@]}" | sed -n 's/^-- Lunatile: //p' >&2 ||
        die "CMake could not configure the build"
    elif grep -q '^LUNATILE_CUDA_INCLUDE_DIR:.*NOTFOUND$' "$build/CMakeCache.txt"; then
      # There was no toolkit last time. One may have been installed since.
      cmake -S "$root" -B "$build" | sed -n 's/^-- Lunatile: using/using/p' >&2 ||
        die "CMake could not configure the build"
    fi
    quietly cmake --build "$build" --parallel "$(nproc)" --target "${make_target:-all}" ||
      die "the build failed"
  } 9>"$build/lock" </dev/null
}
