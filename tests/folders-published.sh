#!/bin/sh
# Published folders convert, and llama.cpp computes from them what transformers does.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python safetensors tokenizers torch transformers
run_python "$srcdir/tests/hf/published_models.py" "$@"
