#!/bin/sh
# llama.cpp tokenizes as tokenizers does, with the vocabularies of published models.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python tokenizers transformers
run_python "$srcdir/tests/hf/published.py"
