#!/bin/sh
# For every family, load_model computes what the dequantized model does.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_python safetensors tokenizers torch transformers
run_package_test loaded_families.py "$@"
