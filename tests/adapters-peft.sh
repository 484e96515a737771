#!/bin/sh
# With our adapters and merges, llama.cpp computes what PEFT does.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python peft safetensors tokenizers torch transformers
run_python "$srcdir/tests/hf/adapters.py" "$@"
