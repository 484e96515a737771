#!/bin/sh
# Our plans are llama-quantize's, for every preset and option. compare-plans lists the exceptions.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tar -xzf "$srcdir/tests/data/presets/recorded.tar.gz" || bail_out 'cannot unpack the recorded plans'

for recorded in plans/*.tsv; do
    name=$(basename "$recorded" .tsv)
    skeleton=models/${name%.options}.tsv
    make-model --sparse model.gguf <"$skeleton" || bail_out "cannot make a sparse $name"
    # Only its end has values, so that it is small, and is not taken for an unfinished download.
    imatrix_skeleton <"$skeleton" | tac | sed '3,$s/ importance$//' | tac | model --sparse imatrix.gguf
    run compare-plans model.gguf imatrix.gguf "$recorded"
    is "$stdout" "$(awk -F '\t' '{ print NF - 1; exit }' "$recorded") agree" "$name is planned as recorded"
done

done_testing
