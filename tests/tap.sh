#!/bin/sh
# What the shell tests share. Sourcing it puts the tools on PATH and moves to a scratch directory.
# srcdir and builddir name the two trees.
case $0 in */tap.sh) echo '1..0 # SKIP the other tests source this' && exit ;; esac
set -u

srcdir=$(cd "${srcdir:-.}" && pwd) && builddir=$(cd "${builddir:-.}" && pwd) || exit 2
PATH=$builddir:$builddir/tests/support:$srcdir/tests/support:$PATH
LC_ALL=C
corpus=$srcdir/tests/data/corpus
export PATH LC_ALL corpus

scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
trap 'exit 2' HUP INT TERM
mkdir "$scratch/files" && cd "$scratch/files" || exit 2
checks=0 failures=0

bail_out() {
    echo "Bail out! $1"
    exit 2
}

for program in gguf-convert gguf-info gguf-repack gguf-verify make-model jq perl; do
    command -v "$program" >/dev/null || bail_out "$program was not found"
done

# verdict STATUS PROMISE [DIAGNOSIS]...
verdict() {
    checks=$((checks + 1))
    if [ "$1" -eq 0 ]; then
        printf 'ok %d - %s\n' "$checks" "$2"
    else
        failures=$((failures + 1))
        printf 'not ok %d - %s\n' "$checks" "$2"
        shift 2
        printf '%s\n' "$@" | head -n 40 | sed 's/^/# /'
    fi
}

skip() {
    checks=$((checks + 1))
    printf 'ok %d # SKIP %s\n' "$checks" "$1"
}

done_testing() {
    echo "1..$checks"
    [ "$failures" -eq 0 ]
}

matches() { printf '%s\n' "$1" | grep -Eq -e "$2"; }

# is GOT WANTED PROMISE, like GOT PATTERN PROMISE, unlike GOT PATTERN PROMISE
is() {
    test "$1" = "$2"
    verdict $? "$3" "got:    $1" "wanted: $2"
}

like() {
    matches "$1" "$2"
    verdict $? "$3" "got: $1" "wanted a match of: $2"
}

unlike() {
    test -n "$1" && ! matches "$1" "$2"
    verdict $? "$3" "got: $1" "wanted text with no match of: $2"
}

# same_file A B PROMISE: neither may be empty, so two failures do not make a pass.
same_file() {
    test -s "$1" && cmp -s "$1" "$2"
    verdict $? "$3" "$(cmp "$1" "$2" 2>&1)" "${stderr-}"
}

# Sets status, stdout and stderr.
run() {
    "$@" </dev/null >"$scratch/stdout" 2>"$scratch/stderr"
    status=$? stdout=$(cat "$scratch/stdout") stderr=$(cat "$scratch/stderr")
}

# Both judge the last run: succeeded PROMISE, refused PATTERN PROMISE
succeeded() { verdict "$status" "$1" "status $status" "$stderr" "$stdout"; }

refused() {
    test "$status" -eq 2 && matches "$stderr" "$1"
    verdict $? "$2" "status $status" "$stderr" "wanted status 2 and a match of: $1"
}

# failed PATTERN PROMISE: the last run found a fault.
failed() {
    test "$status" -eq 1 && { matches "$stdout" "$1" || matches "$stderr" "$1"; }
    verdict $? "$2" "status $status" "$stdout" "$stderr" "wanted status 1 and a match of: $1"
}

# Queries what the last run printed.
json() { printf '%s\n' "$stdout" | jq -cr "$1"; }

# convert TYPE OUTPUT ARGUMENT...: a failure never leaves an older OUTPUT to be judged.
convert() {
    rm -f "$2"
    convert_type=$1 convert_output=$2
    shift 2
    run gguf-convert -q -t "$convert_type" -o "$convert_output" "$@"
}

verify() { run gguf-verify -q "$@"; }

# model ARGUMENT... <SKELETON: make-model, with spaces between the cells.
model() { tr ' ' '\t' | make-model "$@" || bail_out "make-model $* failed"; }

llama_model() { llama-skeleton Q4_K_M 2 512 1024 | make-model "$1" || bail_out 'make-model failed'; }

# imatrix_skeleton <SKELETON: that of an imatrix with an entry for each matrix in the model's layers.
imatrix_skeleton() {
    printf 'kv imatrix.%s\n' 'datasets [str] /home/me/text.txt' 'chunk_count u32 7' 'chunk_size u32 512'
    awk '$1 == "tensor" && $2 ~ /blk.*weight$/ && (rank = split($4, shape, ",")) > 1 {
        slices = rank > 2 ? shape[3] : 1
        print "tensor", $2 ".in_sum2", "F32", shape[1] "," slices, "importance"
        print "tensor", $2 ".counts", "F32", "1," slices, "importance"
    }'
}

# plan ARGUMENT...: a dry run, for json and types to query.
plan() { run gguf-convert -q --device cpu --dry-run --json "$@"; }

# types PATTERN: those of the matching tensors in the last run, in order.
types() { json "[.outputs[].tensors[] | select(.name | test(\"$1\")).type] | join(\" \")"; }

# packed TEMPLATE VALUE...: the bytes that Perl's pack makes.
packed() { perl -e '$template = shift; print pack $template, @ARGV' "$@"; }

# with_faults LIST COMMAND...: tests/support/faults.c has the list.
with_faults() {
    fault_list=$1
    shift
    run env FAULTS="$fault_list" LD_PRELOAD="$builddir/tests/support/faults.so" "$@"
}

has_sanitizer() { grep -q "^CFLAGS = .*-fsanitize=" "$builddir/Makefile" 2>/dev/null; }

# confined MIB COMMAND: a line of shell, with that much address space and a bound on its time. A sanitizer reserves
# terabytes, and so has no bound on space.
confined() {
    has_sanitizer && confined_space=unlimited || confined_space=$(($1 * 1024))
    run sh -c "ulimit -v $confined_space && ulimit -t 120 && $2"
}

# skip_all REQUIRED REASON: it is a failure unless REQUIRED is empty.
skip_all() {
    [ -z "$1" ] || bail_out "$2"
    echo "1..0 # SKIP $2"
    exit
}

needs_llama_cpp() {
    command -v llama-quantize >/dev/null || skip_all "${REQUIRE_LLAMA_CPP-}" 'llama.cpp is not on PATH'
}

# $TEST_PYTHON names a Python that has transformers.
run_python() { TRANSFORMERS_VERBOSITY=error TOKENIZERS_PARALLELISM=false "${TEST_PYTHON:-python3}" -B "$@"; }

# needs_python PACKAGE...
needs_python() {
    run_python -c 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' "$@" \
        2>/dev/null || skip_all "${REQUIRE_PYTHON-}" "there is no Python with $*"
}

# run_package_test FILE [ARGUMENT]...: one of tests/python, on the package and the library of these trees.
run_package_test() {
    GGUFKIT_LIBRARY=$builddir/.libs/libggufkit.so PYTHONPATH=$srcdir/python:$srcdir/tests/hf
    export GGUFKIT_LIBRARY PYTHONPATH
    { [ -f "$GGUFKIT_LIBRARY" ] && ! has_sanitizer; } || skip_all '' 'there is no shared library that Python can load'
    package_test=$1
    shift
    run_python "$srcdir/tests/python/$package_test" "$@"
}

# With REQUIRE_GPU=1, the test ends as a failure where it would go on to skip.
has_gpu() {
    gpu_trouble=$(gguf-info -q --check --device cuda "$corpus/ok/small.gguf" 2>&1 >/dev/null) && return
    [ "${REQUIRE_GPU:-0}" = 0 ] || bail_out "REQUIRE_GPU is set: $gpu_trouble"
    return 1
}

# Rows of lib/codec/types.h, as: family name id weights bytes header
type_table() {
    tr '(),' '   ' <"$srcdir/lib/codec/types.h" |
        awk '$1 == "#define" { split($2, words, "_") } $1 == "X" { print words[2], $2, $4, $5, $6, $7 }'
}
