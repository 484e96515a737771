#!/bin/sh
# gguf-repack as a user meets it: what it tiles, what it keeps, and what it refuses.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

repack() { run gguf-repack -q "$@"; }

# layouts FILE PATTERN: those of the matching tensors.
layouts() { gguf-info --json "$1" | jq -r "[.tensors[] | select(.name | test(\"$2\")).layout] | unique | join(\" \")"; }

llama_model in.gguf
run gguf-repack --device cpu --verify -o tiled.gguf in.gguf
like "$stdout" '^tiled.gguf: .* 15 of 21 tensors tiled, .* written and verified' 'the summary counts the tiled tensors'
is "$(layouts tiled.gguf 'attn_q|ffn_down|^output.weight')" mmq 'matrices are tiled by default'
is "$(layouts tiled.gguf 'token_embd|norm')" gguf 'but not embeddings, or floats'
is "$(($(wc -c <tiled.gguf) - $(wc -c <in.gguf) <= 64))" 1 'the file grows by one key'
run gguf-info --json tiled.gguf
is "$(json '.tensors[] | select(.name == "blk.0.attn_q.weight") | [.type, .type_id]')" '["Q4_K",1000012]' \
    'a tiled tensor has an id of its own'
is "$(json '.metadata[] | select(.key == "ggufkit.tile.version").value')" 1 'and the file a version'
run gguf-info tiled.gguf
like "$stdout" '^layout +mmq in 15 .*--layout gguf' 'gguf-info says so, and how to undo it'
verify tiled.gguf
like "$stderr" 'warning: llama.cpp does not load tiles' 'gguf-verify warns that llama.cpp will not load it'

repack --tile-embeddings -o out.gguf in.gguf
is "$(layouts out.gguf token_embd)" mmq '--tile-embeddings tiles those too'
repack --layout MMQ -o again.gguf out.gguf
same_file again.gguf tiled.gguf 'tiling a tiled file gives what tiling its source does'
convert copy out.gguf tiled.gguf
convert copy again.gguf in.gguf
same_file out.gguf again.gguf 'gguf-convert writes the GGUF layout unless it is told otherwise'
repack -n --json in.gguf
is "$(json '[.outputs[0].tensors[] | select(.layout == "mmq")] | length')" 15 'a dry run lists the layouts'

for name in mixed experts all-value-types align-4096 control-chars; do
    rm -f out.gguf back.gguf
    repack -o out.gguf "$corpus/ok/$name.gguf"
    repack --layout gguf -o back.gguf out.gguf
    same_file back.gguf "$corpus/ok/$name.gguf" "$name.gguf comes back as it was"
done
repack -o swapped.gguf "$corpus/ok/big-endian-mixed.gguf"
verify --exact "$corpus/ok/big-endian-mixed.gguf" swapped.gguf
succeeded 'a big-endian file is tiled, with its values'

convert q4_0 set.gguf --keep-split --pure "$corpus/ok/shards/model-00001-of-00003.gguf"
repack --keep-split --tile-embeddings -o tiled-set.gguf set-*.gguf
is "$(grep -l ggufkit.tile.version tiled-set-*.gguf | wc -l)" 3 'every shard states the version'
repack --keep-split --layout gguf -o back.gguf tiled-set-00002-of-00003.gguf
cat set-*.gguf >wanted && cat back-*.gguf >got
same_file got wanted 'shards come back as they were'
for shard in 0 1; do
    printf 'kv %s\n' "split.no u16 $shard" 'split.count u16 2' 'general.alignment u32 64' "own.key u8 $shard" |
        sed "\$a tensor t$shard Q4_0 32,3" | model "own-0000$((shard + 1))-of-00002.gguf"
done
repack --keep-split -o tiled-own.gguf own-*.gguf
repack --keep-split --layout gguf -o again.gguf tiled-own-*.gguf
same_file again-00002-of-00002.gguf own-00002-of-00002.gguf 'a later shard keeps keys of its own'
repack -o out.gguf set-*.gguf
unlike "$(read-output keys out.gguf)" 'split\.' 'without --keep-split they become one file'

# shellcheck disable=SC2016 # Perl's variables
damage tiled.gguf bad.gguf blk.1.ffn_up.weight 'put(16 * $row + 16 * 16 + 3 * 64, chr(ord(get(16 * $row + 16 * 16 + 3 * 64, 1)) ^ 1))'
verify --exact in.gguf bad.gguf
failed 'tensor blk.1.ffn_up.weight: row 19: differs from the reference' 'one wrong bit in a tile is found, in its row'
# shellcheck disable=SC2016
damage tiled.gguf bad.gguf blk.1.ffn_up.weight 'put(16 * $row + 2 * 16, pack "v", 0x7e00)'
echo precious >out.gguf
repack --force --layout gguf -o out.gguf bad.gguf
refused 'tensor blk.1.ffn_up.weight: row 18, column 0: .*not finite' 'a NaN in a tile is refused, and placed'
is "$(cat out.gguf)" precious 'and the old output survives'

# One outlier a row, over weights that all round alike.
perl -e 'srand 1; print pack "f<*", 1 + rand, (-0.01) x 31 for 1 .. 20000' >outliers.bin
echo 'tensor t.weight F32 32,20000 outliers.bin' | model outliers.gguf
convert q5_1 out.gguf --pure --layout mmq outliers.gguf
verify --batch 1 --json out.gguf
is "$(json '[.passed, .tensors[0].kernel_error > 5e-5]')" '[true,true]' "bf16's rounding beside outliers is no fault"

with_version() {
    craft "$1" "start(1, $2); $3; tensor('t.weight', 1000002, 0, 32, 1); pad(); zeros(32)"
    run gguf-info "$1"
}
with_version newer.gguf 1 "key('ggufkit.tile.version', 4, 'V', 2)"
refused 'newer.gguf: has tile layout version 2, and this ggufkit reads up to 1' 'a newer layout is refused by name'
with_version bare.gguf 0 ''
refused 'tensor t.weight: is tiled, but no version' 'and so are tiles without a version'
with_version text.gguf 1 "key('ggufkit.tile.version', 8, 'Q</a', '1')"
refused 'is tiled, but no version' 'or with one that is not a number'
convert copy out.gguf --layout mmq --override-kv ggufkit.tile.version=int:7 in.gguf
refused 'ggufkit.tile.version' 'the version cannot be overridden'

echo 'tensor t.weight F16 32,2' | model floats.gguf
repack -o out.gguf floats.gguf
like "$stderr" 'warning: .*no quantized matrix to tile' 'a model with nothing to tile gets a warning'
same_file out.gguf floats.gguf 'and is copied'
repack --layout tiles -o out.gguf in.gguf
refused "--layout takes mmq or gguf, not 'tiles'" 'an unknown layout is refused'
repack in.gguf
refused 'name the output' 'the output must be named'
repack -o in.gguf in.gguf
refused 'same file as an input' 'and may not be the input'

repack --bench --device cpu in.gguf
refused 'needs a GPU' '--bench needs a GPU'
repack --bench floats.gguf
refused 'no quantized matrix to time' 'and something to time'
repack --bench --batch 1,0 in.gguf
refused '--batch takes' 'and batches that have vectors'
if has_gpu; then
    for file in in tiled; do
        repack --bench --batch 2,70 --json $file.gguf
        is "$(json '[([.kinds[].tensors] | add), [.total[] | .batch, .gguf_seconds > 0, .mmq_seconds > 0]]')" \
            '[15,[2,true,true,70,true,true]]' "--bench times every matrix of $file.gguf, in both layouts"
    done
    repack --bench in.gguf
    like "$stdout" '^all +15 +1 +[0-9.]+ +[0-9.]+ +[0-9.]+x$' 'and its table ends with their total'
else
    skip 'no GPU, to time products on'
fi

done_testing
