#!/bin/sh
# Reported errors repeat to the last digit, however the threads are scheduled.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

printf 'tensor blk.%d.w.weight F16 1024,4096\n' 0 1 >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton | model imatrix.gguf

# report THREADS
report() {
    run gguf-convert -q --json --device cpu --effort fast --threads "$1" --imatrix imatrix.gguf -t q4_0,q8_0 \
        --manifest "manifest-$1" -o '{type}.gguf' in.gguf
    json 'del(.seconds)'
}

wanted=$(report 1)
like "$wanted" '"weighted_rmse":0\.[0-9]{12}' 'errors are reported in full'
for threads in 2 3 8 16 32; do
    is "$(report $threads)" "$wanted" "$threads threads report what one does"
done
same_file manifest-32 manifest-1 'and write the same manifest'

done_testing
