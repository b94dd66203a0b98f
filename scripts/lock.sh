#!/usr/bin/env bash
# Writes requirements.lock from pyproject.toml. Further arguments go to `uv pip compile`.
set -euo pipefail
cd "$(dirname "$0")/.."

tools="$(mktemp -d)"
trap 'rm -rf "$tools"' EXIT
"${PYTHON:-python3}" -m venv "$tools"
"$tools/bin/pip" install --quiet uv

# Without its +cpu suffix, this version is met by the CPU build and by the CUDA build alike.
sed -n 's/^version=/torch==/p' scripts/install-cpu-torch.sh >"$tools/torch.txt"
# pip is left out, so that an environment keeps the one that came with its Python.
"$tools/bin/uv" pip compile pyproject.toml --extra dev --constraints "$tools/torch.txt" --output-file requirements.lock \
  --universal --python-version 3.11 --python "$tools/bin/python" --system-certs --quiet --no-annotate \
  --no-emit-package pip --custom-compile-command "make lock" "$@"
