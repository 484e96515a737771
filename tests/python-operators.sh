#!/bin/sh
# The Python package's operators, and diffusers on top of them.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_python accelerate diffusers gguf torch
run_package_test operators.py "$@"
