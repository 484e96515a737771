#!/bin/sh
# Where no GPU can be used, its tests skip; with REQUIRE_GPU=1 they fail.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

export srcdir builddir CUDA_VISIBLE_DEVICES=''

# One test in shell, and one in C, which is given no type to multiply.
for test in "$srcdir/tests/gpu-faults.sh" "$builddir/tests/multiply"; do
    name=$(basename "$test")
    run env REQUIRE_GPU= "$test" none
    succeeded "$name passes without a GPU"
    like "$stdout" '# SKIP (cuda: )?no GPU' 'and says that it skipped'
    run env REQUIRE_GPU=1 "$test" none
    like "$status" '^[12]$' "$name fails with REQUIRE_GPU=1"
    like "$stdout" '^(Bail out!|not ok .*) REQUIRE_GPU is set: .*no GPU can be used' 'and says why'
done

done_testing
