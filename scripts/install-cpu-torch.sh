#!/usr/bin/env bash
# Installs a CPU build of torch for the given Python. On Linux, plain `torch` brings gigabytes of CUDA libraries.
# Further arguments go to `pip install`.
set -euo pipefail

python=$1
shift
version=2.13.0

if [ "$(uname -s)" != Linux ]; then
  exec "$python" -m pip install --quiet "$@" "torch==$version"
fi
# pip's own configuration comes first: an offline machine may hold the wheel in a mirror or a folder.
"$python" -m pip install --quiet "$@" "torch==$version+cpu" 2>/dev/null ||
  "$python" -m pip install --quiet "$@" "torch==$version+cpu" --extra-index-url https://download.pytorch.org/whl/cpu
