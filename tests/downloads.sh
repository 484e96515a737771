#!/bin/sh
# Downloads that were preallocated or restarted are refused, and a model's own zeros are not.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

size() { wc -c <"$1"; }

# blank FILE FROM [COUNT]: zeros in place of its bytes, by default to its end.
blank() {
    head -c "${3:-$(($(size "$1") - $2))}" /dev/zero | dd of="$1" bs=64k seek="$2" oflag=seek_bytes conv=notrunc status=none
}

# restarted FILE BYTES: what is left by a download that stopped there, and was run again with >>.
restarted() { head -c "$2" "$1" && cat "$1"; }

# start_of FILE TENSOR
start_of() { gguf-info --json "$1" | jq --arg name "$2" '.tensors[] | select(.name == $name).offset'; }

# caught PATTERN WHAT ARGUMENT...
caught() {
    pattern=$1 what=$2
    shift 2
    run gguf-info -q --check "$@"
    failed "$pattern" "$what fails --check"
    convert Q8_0 out.gguf "$@"
    [ ! -e out.gguf ] || status=0
    refused "$pattern" 'and is not converted'
}

# sound WHAT FILE
sound() {
    run gguf-info -q --check "$2"
    succeeded "$1 passes --check"
    convert Q8_0 out.gguf --verify "$2"
    succeeded 'and is converted'
    run gguf-info -q --check out.gguf
    succeeded 'to a file that passes too'
}

tiny-llama 2 | model whole.gguf
half=$(($(size whole.gguf) / 2))
cp whole.gguf half.gguf && blank half.gguf "$half"
restarted whole.gguf 65536 >again.gguf
caught 'tensor blk.0.ffn_up.weight: ends in zeros' 'a file whose second half is zeros' half.gguf
caught '65536 surplus bytes, and starts again' 'a file that was restarted by appending' again.gguf
for case in half.gguf:zeros again.gguf:surplus; do
    file=${case%:*} cause=${case#*:}
    verify "$file"
    failed "$cause" "gguf-verify fails $file alone"
    cp "$file" copy.gguf
    verify "$file" copy.gguf
    refused "$cause" 'and refuses it as a reference'
    run gguf-repack -o out.gguf "$file"
    refused "$cause" 'gguf-repack refuses it'
    gzip -1c "$file" >wrapped.gz
    caught "$cause" 'in gzip, it' wrapped.gz
    tar cf wrapped.tar "$file"
    caught "$cause" 'in a tar file, it' wrapped.tar
done

convert Q4_K_M quantized.gguf whole.gguf
for file in whole.gguf quantized.gguf; do
    missed=
    for cut in $(perl -e 'srand 1; print int($ARGV[0] + rand($ARGV[1] - $ARGV[0] - 1000)), " " for 1 .. 30' \
        "$(start_of "$file" token_embd.weight)" "$(size "$file")"); do
        cp "$file" cut.gguf && blank cut.gguf "$cut"
        gguf-info -q --check cut.gguf 2>&1 | grep -q 'ends in zeros' || missed="$missed $cut"
    done
    is "$missed" '' "$file is caught wherever its download stopped"
done
cp whole.gguf cut.gguf && blank cut.gguf "$(start_of whole.gguf blk.0.ffn_down.weight)"
caught 'blk.0.ffn_down.weight: ends in zeros' 'a stop between two tensors' cut.gguf
cp whole.gguf cut.gguf && blank cut.gguf "$(start_of whole.gguf blk.1.ffn_gate.weight)"
sound 'a model whose last matrices are empty' cut.gguf
cp whole.gguf cut.gguf && blank cut.gguf $(($(start_of whole.gguf blk.0.attn_output.weight) + 100 * 512)) 400000
caught 'blk.0.attn_output.weight: breaks off' 'a gap from the start of a row over several tensors' cut.gguf
echo 'tensor t.weight Q8_0 4096,64' | model wide.gguf
gguf-repack -q -o tiled.gguf wide.gguf
cp tiled.gguf cut.gguf && blank cut.gguf 81920 40960
caught 't.weight: breaks off' 'a gap in tiles' cut.gguf
cp wide.gguf cut.gguf && blank cut.gguf $(($(start_of wide.gguf t.weight) + 7 * 4352)) $((41 * 4352))
gguf-repack -q -o empty-rows.gguf cut.gguf
sound 'a tiled matrix with empty rows' empty-rows.gguf
tiny-llama 2 | imatrix_skeleton | model imatrix.gguf
blank imatrix.gguf $(($(size imatrix.gguf) / 2))
run gguf-info -q --check imatrix.gguf
failed 'ends in zeros' 'an unfinished imatrix fails --check'
convert Q8_0 out.gguf --imatrix imatrix.gguf whole.gguf
refused 'imatrix.gguf: .*ends in zeros' 'and is not used'
cp whole.gguf cut.gguf && blank cut.gguf $(($(size whole.gguf) - 128 * 512))
caught 'blk.1.ffn_down.weight: ends in zeros' 'a stop between two rows' cut.gguf
cp whole.gguf cut.gguf && blank cut.gguf $(($(start_of whole.gguf blk.0.ffn_up.weight) + 10100)) 40000
caught 'blk.0.ffn_up.weight: breaks off' 'a gap left by one of several connections' cut.gguf

echo 'tensor t.weight F16 256,32768' | model large.gguf
missed=
for gap in $(perl -e 'srand 1; print 4096 * (1 + int rand 4000), " " for 1 .. 10'); do
    cp large.gguf cut.gguf && blank cut.gguf "$gap" 4096
    gguf-info -q --check cut.gguf 2>&1 | grep -q 'breaks off' || missed="$missed $gap"
done
is "$missed" '' 'one missing page is found anywhere in a large matrix'
caught 't.weight: breaks off' 'such a file' cut.gguf
verify cut.gguf
failed 'breaks off' 'gguf-verify fails it alone'
verify large.gguf cut.gguf
is "$status" 1 'and against its reference'

split -n 2 --numeric-suffixes=1 -a 1 --additional-suffix=of2 whole.gguf m.gguf.part
blank m.gguf.part1of2 $((half - 700))
caught 'breaks off' 'an unfinished first part' m.gguf.part2of2
head -c "$half" whole.gguf >first && restarted first 20000 >m.gguf.part1of2
caught '20000 surplus bytes' 'a restarted part' m.gguf.part2of2

convert F16 set.gguf --split-max-tensors 8 whole.gguf
mv set-00002-of-00003.gguf second
restarted second 900 >set-00002-of-00003.gguf
caught '00002-of-00003.gguf: has 900 surplus' 'a shard that was restarted early' set-00001-of-00003.gguf
cp second set-00002-of-00003.gguf && blank set-00002-of-00003.gguf 100100
caught '00002-of-00003.gguf: tensor .* ends in zeros' 'an unfinished shard' set-00001-of-00003.gguf

convert F16 whole.safetensors whole.gguf
cp whole.safetensors half.safetensors && blank half.safetensors "$half"
caught 'ends in zeros' 'unfinished safetensors' --arch flux half.safetensors
restarted whole.safetensors 30000 >again.safetensors
caught '30000 surplus bytes' 'restarted safetensors' --arch flux again.safetensors

run gguf-info --check "$corpus/ok/trailing-bytes.gguf"
failed 'surplus bytes' 'a few stray bytes, which are still converted, are named'
for file in align-4096 last-unpadded gaps header-only zero-rows zero-elements; do
    run gguf-info --check "$corpus/ok/$file.gguf"
    succeeded "$file.gguf passes --check"
done

head -c 131072 /dev/zero >nothing
head -c 1024 /dev/zero >bias
{
    printf 'tensor blk.%s.attn_q.weight.lora_a F16 256,256\n' 0 1 2
    printf 'tensor blk.%s.attn_q.weight.lora_b F16 256,256 nothing\n' 0 1 2
} | model adapter.gguf
sound 'a fresh adapter' adapter.gguf
blank adapter.gguf $(($(start_of adapter.gguf blk.2.attn_q.weight.lora_a) + 5000))
caught 'lora_a: ends in zeros' 'an unfinished one' adapter.gguf

printf 'tensor %s\n' 'a.weight F16 256,256' 'b.weight F16 256,256 nothing' 'b.bias F32 256 bias' 'c.bias F32 256 bias' |
    model empty.gguf
sound 'an empty matrix and biases at the end' empty.gguf
echo 'tensor output.weight F16 256,256' | model padded.gguf
blank padded.gguf $(($(size padded.gguf) - 100 * 512))
sound 'a padded vocabulary' padded.gguf
blank padded.gguf $(($(size padded.gguf) - 100 * 512 - 200))
caught 'output.weight: ends in zeros' 'one that breaks off within a row' padded.gguf
echo 'tensor blk.0.ffn_up_exps.weight F16 256,64,2' | model experts.gguf
blank experts.gguf $(($(size experts.gguf) - 64 * 512))
sound 'an empty last expert' experts.gguf
echo 'tensor t.weight F16 256,16' | model small.gguf
blank small.gguf $(($(size small.gguf) - 12 * 512))
sound 'a small matrix whose last rows are empty' small.gguf
echo 'tensor t.weight F16 256,256' | model pruned.gguf
blank pruned.gguf "$(start_of pruned.gguf t.weight)" 1024
blank pruned.gguf $(($(size pruned.gguf) - 250 * 512))
sound 'a large one whose first rows are empty too' pruned.gguf
craft columns.gguf 'start(1, 0); tensor("t.weight", 0, 0, 512, 64); pad(); put("f<256 x1024", map { sin } 1 .. 256) for 1 .. 64'
sound 'a matrix with padded columns' columns.gguf
craft sparse.gguf 'start(1, 0); tensor("t.weight", 0, 0, 512, 64); pad(); put("f<*", map { rand() < 0.01 ? 0.3 : 0 } 1 .. 32768) if srand 1'
sound 'a sparse matrix' sparse.gguf

done_testing
