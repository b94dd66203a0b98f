#!/usr/bin/env bash
# Builds an environment with Ragas for the benchmarks, and prints the path of its Python.
set -euo pipefail

env_dir="${XDG_CACHE_HOME:-$HOME/.cache}/localeval-dev/ragas-0.4.3"
if [ ! -e "$env_dir/complete" ]; then
  "${PYTHON:-python3}" -m venv "$env_dir"
  "$env_dir/bin/pip" install --quiet ragas==0.4.3 rapidfuzz 'langchain-community<0.4' >&2
  touch "$env_dir/complete"
fi
echo "$env_dir/bin/python"
