#!/bin/sh
# Our plans are llama-quantize's, for every preset and option. compare-plans lists the exceptions.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tar -xzf "$srcdir/tests/data/presets/recorded.tar.gz" || bail_out 'cannot unpack the recorded plans'

for recorded in plans/*.tsv; do
    name=$(basename "$recorded" .tsv)
    skeleton=models/${name%.options}.tsv
    make-model --sparse model.gguf <"$skeleton" || bail_out "cannot make a sparse $name"
    imatrix_skeleton <"$skeleton" | sed 's/ importance$//' | model --sparse imatrix.gguf
    run compare-plans model.gguf imatrix.gguf "$recorded"
    is "$stdout" "$(awk -F '\t' '{ print NF - 1; exit }' "$recorded") agree" "$name is planned as recorded"
done

done_testing
