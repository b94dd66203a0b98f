#!/usr/bin/env bash
# Installs the programs that the tests drive, where they are missing: a browser, and tools to watch a closed network.
set -euo pipefail

missing=()
[ -n "${CHROMIUM:-}" ] || command -v chromium chromium-browser >/dev/null || missing+=(chromium)
command -v strace >/dev/null || missing+=(strace)
PATH="$PATH:/usr/sbin:/sbin" command -v ip >/dev/null || missing+=(iproute2)
[ ${#missing[@]} = 0 ] && exit

as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update -qq && $as_root apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
  { echo "The tests need these packages: ${missing[*]}. Install them with your system's package manager." && exit 1; }
