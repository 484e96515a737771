#!/bin/sh
# Published models generate through load_model, from plain and from tiled files.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_python safetensors tokenizers torch transformers
run_package_test loaded_published.py "$@"
