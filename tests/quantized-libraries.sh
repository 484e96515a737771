#!/bin/sh
# A folder that each scheme's own library wrote decodes to that library's values.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp
needs_python auto_gptq awq compressed_tensors gguf modelopt torch transformers
run_python -W ignore "$srcdir/tests/hf/quantized.py" "$@"
