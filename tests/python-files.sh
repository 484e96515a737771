#!/bin/sh
# The Python package installs, finds its library, and reads files without PyTorch.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_python gguf numpy pip setuptools
run_package_test files.py "$@"
