#!/bin/sh
# With no options, gguf-verify passes sound files of every type and fails damaged ones.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# Rows from 1 down to 1e-38 and to zeros, through the range where each type's scale underflows.
perl -e 'srand 1; for $row (0 .. 159) { print pack "f<", (rand() + rand() - 1) * ($row < 159) * 10**(-$row / 4) for 1 .. 512 }' >fading
{
    tiny-llama | grep '^kv'
    echo 'tensor blk.0.ffn_up.weight F16 512,128'
    echo 'tensor blk.0.ffn_down.weight F32 512,160 fading'
} >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton | model imatrix.gguf

# caught CODE PATTERN PROMISE
caught() {
    damage out.gguf bad.gguf blk.0.ffn_up.weight "$1" || bail_out 'damage failed'
    verify in.gguf bad.gguf
    failed "^bad.gguf: tensor blk.0.ffn_up.weight: $2" "$type: $3"
}

type_table | awk '$1 == "MAINLINE" || $2 ~ /F16$/ { print $2 }' >types
while read -r type; do
    if ! command -v llama-quantize >/dev/null; then
        skip 'llama-quantize is not installed'
    elif llama-quantize --imatrix imatrix.gguf --tensor-type "ffn=$type" in.gguf peer.gguf Q8_0 1 >/dev/null 2>&1; then
        verify in.gguf peer.gguf
        succeeded "$type: llama-quantize's file passes"
    fi
    convert q8_0 out.gguf --tensor-type "ffn=$type" --effort fast --allow-no-imatrix in.gguf
    verify in.gguf out.gguf
    succeeded "$type: passes when made without an imatrix"
    convert q8_0 out.gguf --tensor-type "ffn=$type" --imatrix imatrix.gguf in.gguf
    verify in.gguf out.gguf
    succeeded "$type: and with one"

    caught 'swap_rows(5, 99)' 'row 5: .*; 2 rows fail, up to row 99$' 'two swapped rows fail'
    caught '$_ = substr($_, $block) . get(0, $block)' 'row 0: .*128 rows fail' 'a tensor shifted by a block fails'
    caught 'put(77 * $row + $block, get(3 * $row, $block))' 'row 77: the block at' 'a block from elsewhere fails'
    caught 'put(77 * $row + $block, "\0" x $block)' 'row 77: the block at' 'a block of zeros fails'
    caught 'put(77 * $row + $block, pack "C*", map { rand 256 } 1 .. $block)' 'row 77[:,]' 'a block of random bytes fails'
done <types

# The second half of each known answer is what its engine's own encoder made of source.f32.
vectors=$srcdir/tests/data/vectors
echo "tensor t F32 512,4 $vectors/source.f32" | model source.gguf
type_table | awk '$1 == "MAINLINE" || $1 == "IK" { print $2 }' >types
while read -r type; do
    tail -c $(($(wc -c <"$vectors/$type.bin") / 2)) "$vectors/$type.bin" >rows
    echo "tensor t $type 512,4 rows" | model out.gguf
    verify source.gguf out.gguf
    succeeded "$type: its own engine's encoding passes"
    damage out.gguf bad.gguf t 'swap_rows(0, 3)'
    verify source.gguf bad.gguf
    failed 'tensor t: row 0: .* up to row 3$' "$type: but not with two rows swapped"
    # These round most of row 1 to zero themselves, so only a block of larger weights shows.
    case $type in *_BN) wrong='"\0" x $block' ;; *) wrong='get($row - $block, $block)' ;; esac
    damage out.gguf bad.gguf t "put(2 * \$row - \$block, $wrong)"
    verify source.gguf bad.gguf
    failed 'tensor t: row 1: the block at' "$type: or with a wrong block"
done <types

# weights NAME TYPE SHAPE SEED CODE: NAME.gguf has the F32 weights that CODE gives, from $random and column $_, and
# NAME.TYPE.gguf has them quantized.
weights() {
    perl -e '($cols, $rows) = split ",", shift; srand shift; $code = eval "sub { $ARGV[0] }";
        for (1 .. $rows) { for (1 .. $cols) { $random = rand() + rand() + rand() - 1.5; print pack "f<", &$code } }' "$3" "$4" "$5" >raw
    echo "tensor t.weight F32 $3 raw" | model "$1.gguf"
    convert q8_0 "$1.$2.gguf" --tensor-type "t=$2" --effort fast --allow-no-imatrix "$1.gguf"
}

# These weights are within the absolute error that NVFP4 is allowed, though it can hold most of them.
for shape in 512,128 256,256; do
    weights other NVFP4 "$shape" 2 '0.005 * $random'
    weights faint NVFP4 "$shape" 1 '0.005 * $random'
    verify faint.gguf faint.NVFP4.gguf
    succeeded "NVFP4: faint weights of $shape pass"
    verify faint.gguf other.NVFP4.gguf
    failed '(unlike|from) the reference' "but not another model's"
    damage faint.NVFP4.gguf bad.gguf t.weight '$_ = "\0" x length'
    verify faint.gguf bad.gguf
    failed "has only 0% of the reference's size" 'nor zeros'
done

# Rows with a part in common, as an embedding's have, are less than the row's limit apart.
for type in IQ1_S IQ1_M IQ2_S; do
    weights alike "$type" 512,128 1 '0.02 * ($random + 0.4 * sin $_ * $_)'
    verify alike.gguf "alike.$type.gguf"
    succeeded "$type: rows that are alike pass"
    damage "alike.$type.gguf" bad.gguf t.weight 'for my $r (0 .. 63) { swap_rows(2 * $r, 2 * $r + 1) }'
    verify alike.gguf bad.gguf
    failed '128 rows fail' "$type: but not when neighbours are swapped"
done

for type in IQ2_XXS IQ1_S IQ1_M Q1_0; do
    weights tenth "$type" 512,128 1 '0.01 * $random'
    weights whole "$type" 512,128 1 '0.1 * $random'
    verify whole.gguf "tenth.$type.gguf"
    failed "its tensor, which has only .*% of the reference's size" "$type: a tensor a tenth of its size fails"
    weights tiny "$type" 512,128 1 '0.0005 * $random'
    verify whole.gguf "tiny.$type.gguf"
    failed 'row 0: has only .*128 rows fail' "$type: and so does each row that is next to zeros"
done

# shard FILE INDEX SEED
shard() {
    printf '%s\n' "kv split.no u16 $2" 'kv split.count u16 2' 'kv split.tensors.count i32 2' \
        "tensor blk.$2.ffn_up.weight F16 512,64" | model --seed "$3" "$1-0000$(($2 + 1))-of-00002.gguf"
}
shard one 0 1 && shard one 1 2 && shard other 0 3 && shard other 1 4
convert q4_k out --keep-split one-*.gguf
convert q4_k foreign --keep-split other-*.gguf
verify one-*.gguf out-*.gguf
succeeded 'two sets of shards pass, named by globs'
verify one-00001-of-00002.gguf out-00002-of-00002.gguf
succeeded 'or by any one of each'
mv foreign-00002-of-00002.gguf out-00002-of-00002.gguf
verify --json one-*.gguf out-*.gguf
is "$status $(json '[.faults[] | .subject, .row, .message[:24]]')" '1 ["blk.1.ffn_up.weight",0,"out-00002-of-00002.gguf:"]' \
    'a shard from another model fails, and is named'

done_testing
