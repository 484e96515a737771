#!/bin/sh
# The library reads numbers alike in a program whose locale has a decimal comma.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

if ! localedef -i de_DE -f ISO-8859-1 "$scratch/comma" 2>/dev/null; then
    echo '1..0 # SKIP no sources of locales'
    exit
fi

with_comma() { with_faults locale env LOCPATH="$scratch" LC_ALL=comma "$@"; }

tiny-llama 2 | model in.gguf

for options in '--target-bpw 4.5' '-t q4_0 --set k=f32:0.5 --set l=f64:1.5 --override-kv m=float:2.5'; do
    # shellcheck disable=SC2086 # several words
    set -- gguf-convert -q --device cpu --effort fast $options in.gguf
    run "$@" -o point.gguf
    with_comma "$@" -o comma.gguf
    same_file comma.gguf point.gguf "$options gives the same file"
done

convert q4_0 out.gguf in.gguf
with_comma gguf-verify -q --device cpu --max-rmse 0.5 in.gguf out.gguf
succeeded 'a limit keeps its fraction'
with_comma gguf-verify -q --device cpu --max-rmse 0.5% in.gguf out.gguf
failed 'max-rmse is 0,5%' 'and only messages follow the locale'

done_testing
