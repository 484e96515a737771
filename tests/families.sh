#!/bin/sh
# For every family, llama.cpp computes from our conversion what transformers does from the folder.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python safetensors tokenizers torch transformers
run_python "$srcdir/tests/hf/families.py" "$@"
