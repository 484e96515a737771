#!/bin/sh
# llama.cpp tokenizes as tokenizers, sentencepiece and tiktoken do, with small vocabularies of every kind.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python safetensors sentencepiece tiktoken tokenizers transformers
run_python "$srcdir/tests/hf/trained.py"
