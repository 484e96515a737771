#!/bin/sh
# For every vision tower, llama.cpp computes from our projector what transformers does from the folder.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python PIL safetensors tokenizers torch transformers
run_python "$srcdir/tests/hf/projectors.py"
