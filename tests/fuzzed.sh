#!/bin/sh
# The fuzzers' seeds, and seeded mutations of them, crash no parser. tests/fuzz/run does the fuzzing itself.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

"$srcdir/tests/fuzz/seeds" . || bail_out 'the seeds could not be made'
WEIGHT_BYTES=$(cat weight-bytes)
export WEIGHT_BYTES
for subject in gguf tiles safetensors imatrix-* recipe release section corpus adapter export folder-* config-*; do
    case $subject in gguf | tiles) parser=model ;; *) parser=${subject%-*} ;; esac
    run env PARSER="$parser" MODEL=model.gguf FOLDER="folders/$subject" "$builddir/tests/fuzz/replay" 200 "$subject"/*
    like "$status $stdout" '^0 [1-9][0-9]* [1-9][0-9]* [1-9][0-9]*$' \
        "$subject: seeds are read, and of their mutations some are read and some refused"
done

done_testing
