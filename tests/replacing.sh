#!/bin/sh
# Without --force, no tool replaces a file that its job could not make again.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model model-F16.gguf
tiny-llama 1 | model --seed 2 retrained.gguf
tiny-llama 2 | model deeper.gguf
tiny-llama 1 | imatrix_skeleton | model imatrix.gguf
echo 'tensor v.blk.0.ffn_up.weight F16 256,4' | model mmproj-F16.gguf
convert q4_k_m q4.gguf model-F16.gguf
convert q8_0 q8.gguf model-F16.gguf
convert q8_0 deeper-q8.gguf deeper.gguf
convert f16 model.safetensors model-F16.gguf
convert f16 model.gguf.zst model-F16.gguf
convert f16 model.tar.zst model-F16.gguf
gzip -c model-F16.gguf >model.gguf.gz
head -c 300000 model-F16.gguf >cut.gguf
echo '# My model' >README.md
tar -cf bundle.tar q8.gguf README.md
gguf-convert -q -t Q8_0 --split-max-tensors 8 -o set.gguf model-F16.gguf
sha256sum model-F16.gguf q4.gguf >downloads
sha256sum README.md >documents
echo 'attn_v=q8_0' >rules
ln -s model-F16.gguf link.gguf

# spares FILE PATTERN COMMAND...
spares() {
    file=$1 pattern=$2
    shift 2
    before=$(cksum <"$file")
    run "$@"
    test "$status" -eq 2 && matches "$stderr" "$file: $pattern.*--force" && test "$(cksum <"$file")" = "$before"
    verdict $? "$* is refused" "status $status" "$stderr"
}

spares model-F16.gguf 'is another model' gguf-convert mmproj-F16.gguf model-F16.gguf Q4_K_M
for name in model-F16.gguf link.gguf model.safetensors model.gguf.zst model.gguf.gz model.tar.zst; do
    spares $name 'is a float model' gguf-convert -t f16 -o $name q4.gguf
done
spares model-F16.gguf 'is a float model' gguf-convert q4.gguf model-F16.gguf Q4_0
spares model-F16.gguf 'is a float model' gguf-convert -n q4.gguf model-F16.gguf Q4_0
spares model-F16.gguf 'is a float model' gguf-convert --target-bpw 5 -o model-F16.gguf retrained.gguf
spares model-F16.gguf 'is a float model' gguf-repack -o model-F16.gguf q4.gguf
spares model.gguf.zst 'is a float model' env TMPDIR=/absent gguf-convert -t q4_0 -o model.gguf.zst q8.gguf
spares q8.gguf 'is a more precise model' gguf-convert q4.gguf q8.gguf Q8_0
convert q8_0 retrained-q8.gguf retrained.gguf
spares q8.gguf 'is another model' gguf-convert retrained-q8.gguf q8.gguf Q4_K_M
spares q8.gguf 'is another model' gguf-repack -o q8.gguf retrained-q8.gguf
convert f32 mostly.gguf --token-embedding-type q8_0 model-F16.gguf
convert bf16 bf16.gguf mostly.gguf
spares mostly.gguf 'is a float model' gguf-convert bf16.gguf mostly.gguf Q4_0
convert copy bare.gguf --remove 'tokenizer.*' --set tokenizer.ggml.model=str:none model-F16.gguf
spares model-F16.gguf 'has a tokenizer' gguf-convert bare.gguf model-F16.gguf Q4_0
spares deeper-q8.gguf 'is another model' gguf-convert model-F16.gguf deeper-q8.gguf Q8_0
spares q8.gguf 'is another model' gguf-convert deeper.gguf q8.gguf Q8_0
spares imatrix.gguf 'is an importance matrix' gguf-convert model-F16.gguf imatrix.gguf Q4_K_M
spares cut.gguf 'is there already' gguf-convert model-F16.gguf cut.gguf Q4_K_M
spares README.md 'is there already' gguf-convert -t Q8_0 -o README.md model-F16.gguf
spares bundle.tar 'is an archive with more' gguf-convert -t Q8_0 -o bundle.tar model-F16.gguf
spares set-00002-of-00002.gguf 'is one shard' gguf-convert -t Q8_0 -o set-00002-of-00002.gguf model-F16.gguf

cp model-F16.gguf nearly.gguf
printf xx | dd of=nearly.gguf bs=1 seek=$(($(wc -c <nearly.gguf) - 40)) conv=notrunc 2>/dev/null
spares nearly.gguf 'is a float model' gguf-convert -t Q8_0 -o nearly.gguf model-F16.gguf

for option in --checksums --manifest --card '--dry-run --save-recipe'; do
    for name in model-F16.gguf README.md; do
        [ "$option $name" != '--card README.md' ] || continue
        # shellcheck disable=SC2086 # split into arguments
        spares $name 'is there already' gguf-convert $option $name q4.gguf Q4_K_M
    done
done
spares downloads 'is there already' gguf-convert --checksums downloads model-F16.gguf out.gguf Q8_0
spares documents 'is there already' gguf-convert --checksums documents model-F16.gguf out.gguf Q8_0
printf '%s\n' '^output\.weight$=Q8_0' >spelt
spares spelt 'is there already' gguf-convert --save-recipe spelt model-F16.gguf out.gguf Q8_0
spares spelt 'is there already' gguf-convert --manifest spelt model-F16.gguf out.gguf Q8_0
spares rules 'is there already' gguf-convert --save-recipe rules model-F16.gguf out.gguf Q8_0
is "$(echo out.gguf* ggml-model*)" 'out.gguf* ggml-model*' 'those were refused before any work'

set -- gguf-convert -q -t Q8_0 -o out.gguf --checksums sums --manifest manifest --card card --save-recipe recipe
"$@" model-F16.gguf
run "$@" retrained.gguf
succeeded 'a retrained model replaces its earlier quantization and side files'
grep '^|' card >table && echo '| mine.gguf | Q4_0 | 4 GB | 4.5 |' >>table
spares table 'is there already' gguf-convert --card table model-F16.gguf out.gguf Q8_0
for name in model-3.1-Q4 m.bin 'a\b.zst' other.gguf; do
    rm -f sums-of-one
    gguf-convert -q --checksums sums-of-one --card card-of-one -t F16 -o "$name" model-F16.gguf
    gguf-convert -q --checksums sums-of-one --card card-of-one -t F16 -o "$name" model-F16.gguf &&
        run gguf-convert -q --checksums sums-of-one -t Q8_0 -o next.gguf model-F16.gguf
    like "$(cat sums-of-one)" next.gguf "the checksums of $name are replaced by its own job and by another preset's"
done
echo 'Thanks to all who tested it.' >card
spares card 'is there already' "$@" model-F16.gguf
run "$@" --force model-F16.gguf
is "$status $(grep -c Thanks card)" '0 0' '--force replaces a side file'

# again OUTPUT FIRST-TYPE SECOND-TYPE ARGUMENT...
again() {
    output=$1 first=$2 second=$3
    shift 3
    convert "$first" "$output" "$@"
    run env TMPDIR=/absent gguf-convert -q -t "$second" -o "$output" "$@"
    succeeded "$second replaces $first in $output, from $*"
}

for name in out.gguf out.gguf.zst out.zip; do
    again $name Q8_0 Q4_0 model-F16.gguf
    again $name F16 F16 q4.gguf
done
again out.safetensors BF16 F32 model-F16.gguf
again out.gguf F32 Q4_K_M model-F16.gguf
again out.gguf F16 Q4_0 q8.gguf
again out.gguf Q8_0 Q5_K_M --imatrix imatrix.gguf q4.gguf
again out.gguf Q8_0 Q8_0 --layout mmq q4.gguf
again out.gguf BF16 BF16 --prune-layers 0 deeper.gguf
again out.tar F16 Q8_0 --split-max-tensors 5 model-F16.gguf
rm out.gguf && gguf-repack -q -o out.gguf q8.gguf
run gguf-repack -q -o out.gguf retrained-q8.gguf
succeeded "a retrained model replaces its earlier tiles"
: >empty.gguf
run gguf-convert -q -t Q8_0 -o empty.gguf model-F16.gguf
same_file empty.gguf q8.gguf 'an empty file is replaced'

run gguf-convert -q --force -t Q8_0 -o imatrix.gguf model-F16.gguf
same_file imatrix.gguf q8.gguf '--force replaces any file'
run gguf-repack -q --force --layout gguf -o deeper.gguf q8.gguf
same_file deeper.gguf q8.gguf 'in gguf-repack too'
run gguf-convert --force -t Q8_0 -o link.gguf model-F16.gguf
refused 'same file as an input' 'but never an input'

done_testing
