#!/bin/sh
# The quantize.imatrix.* keys are true of the file that has them, and name no folder.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model float.gguf
tiny-llama 1 | imatrix_skeleton | model mine.gguf
convert q8_0 theirs.gguf float.gguf --set quantize.imatrix.file=str:/home/them/their.dat \
    --set 'quantize.imatrix.dataset=str:C:\them\diary.txt' --set quantize.imatrix.other=u32:5

# described FILE: the status of the last run, and those keys.
described() {
    echo "$status$(gguf-info --json "$1" | jq -j '.metadata[] | select(.key | startswith("quantize.imatrix.")) |
        " \(.key[17:])=\(.value)"')"
}

for type in q4_k_m f16; do
    convert $type out.gguf theirs.gguf
    is "$(described out.gguf)" 0 "$type with no imatrix has none of the input's keys"
done
convert q4_0 out.gguf --split-max-tensors 6 theirs.gguf
is "$status $(cat out-*.gguf | grep -ac 'quantize\.imatrix')" '0 0' 'nor has any shard'
rm out-*.gguf
convert q4_0 out.gguf --imatrix "$PWD/mine.gguf" theirs.gguf
is "$(described out.gguf)" '0 file=mine.gguf dataset=text.txt entries_count=7 chunks_count=7' \
    "a new imatrix's keys replace them all"
convert f16 out.gguf --imatrix mine.gguf float.gguf
is "$(described out.gguf)" 0 'an imatrix that weighs no tensor is not recorded'

for type in copy q8_0; do
    convert $type out.gguf theirs.gguf
    is "$(described out.gguf)" '0 file=their.dat dataset=diary.txt other=5' \
        "$type copies the weights, so it keeps their keys, less the folders"
done
run gguf-repack -o tiled.gguf theirs.gguf
run gguf-repack --layout gguf -o again.gguf tiled.gguf
same_file again.gguf theirs.gguf 'to tiles and back changes no key'

for option in --set --override-kv; do
    convert q4_0 out.gguf --imatrix mine.gguf $option quantize.imatrix.dataset=str:public/text float.gguf
    is "$(described out.gguf)" '0 file=mine.gguf dataset=public/text entries_count=7 chunks_count=7' \
        "$option has the last word on the dataset"
done
convert q4_0 out.gguf --strict --imatrix mine.gguf --remove 'quantize.imatrix.*' float.gguf
is "$(described out.gguf)" 0 '--remove takes the keys away'
convert q4_0 out.gguf --strict --allow-requantize --remove 'quantize.imatrix.*' theirs.gguf
succeeded 'and draws no warning for those that would have gone anyway'

done_testing
