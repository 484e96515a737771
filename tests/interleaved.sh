#!/bin/sh
# Row-interleaved types and I2_S. ik_llama.cpp's quantizer wrote the files in tests/data/interleaved from seeded
# weights: mixed.gguf and plain.gguf have the same ones, and opaque.gguf has a tensor of each other type.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

cp "$srcdir"/tests/data/interleaved/*.gguf .
run gguf-repack -q --verify --layout gguf -o out.gguf mixed.gguf
same_file out.gguf plain.gguf 'gguf-repack gives the file that would have been written without interleaving'
verify --exact plain.gguf mixed.gguf
succeeded 'gguf-verify reads interleaved tensors'
like "$stderr$stdout" 'does not load IQ2_K_R4.*gguf-repack' 'and says what llama.cpp needs'
for device in cpu cuda; do
    if [ "$device" = cuda ] && ! has_gpu; then
        skip 'no GPU'
        continue
    fi
    convert f32 a.gguf --device "$device" mixed.gguf
    convert f32 b.gguf --device cpu plain.gguf
    same_file a.gguf b.gguf "$device: they dequantize as the plain ones do"
done
run gguf-repack -q -o a.gguf mixed.gguf
run gguf-repack -q -o b.gguf plain.gguf
same_file a.gguf b.gguf 'and go straight to tiles'
run gguf-info --json --check -q mixed.gguf
is "$(json '[.tensors[6, 9].type, .check.passed, .check.unchecked_tensors]')" '["Q4_0_4_4","IQ4_KS_R4",true,0]' \
    'gguf-info names and checks them'
run gguf-info mixed.gguf
like "$stdout" '^engines +ik_llama.cpp; gguf-repack --layout gguf turns' 'and says how to rescue them'

# A band's blocks repeat, so a long one is a short one's over and over. Chunks then start within bands and rows.
# grown FILE NAME ID ROWS-A-BAND HEADER-BYTES BLOCK-BYTES TIMES BANDS: of 512 x 8 weights.
grown() {
    offset=$(gguf-info --json "$1.gguf" | jq ".tensors[] | select(.name == \"$2\").offset")
    craft "long-$1.gguf" "open my \$in, '<:raw', '$1.gguf'; seek \$in, $offset, 0;
        start(1, 0); tensor('t.weight', $3, 0, 512 * $7, 8 * $8); pad(); my \$all;
        for (1 .. 8 / $4) { read \$in, my \$head, $4 * $5; read \$in, my \$rest, $4 * $6; \$all .= \$head . \$rest x $7 }
        put('a*', \$all x $8)"
}
for size in '130 1' '3 200'; do
    # shellcheck disable=SC2086 # two arguments
    {
        grown mixed blk.0.iq5_ks.weight 352 4 4 336 $size && grown plain blk.0.iq5_ks.weight 152 1 4 336 $size
        verify --exact long-plain.gguf long-mixed.gguf
        succeeded "IQ5_KS_R4 is read in any window ($size)"
        grown mixed blk.0.q4_0_8_8.weight 33 8 0 288 $size && grown plain blk.0.q4_0_8_8.weight 2 1 0 288 $size
        verify --exact long-plain.gguf long-mixed.gguf
        succeeded "so is Q4_0_8_8 ($size)"
    }
done
craft ragged.gguf 'start(1, 0); tensor("t", 33, 0, 32, 12); pad(); put("x288")'
run gguf-info ragged.gguf
refused 'tensor t: its shape does not suit Q4_0_8_8' 'rows that make no whole band are refused'

run gguf-info --json --check -q opaque.gguf
is "$(json '[.tensors[] | select((.type | ascii_downcase) == (.name | split(".")[2]))] | length')" 24 \
    'the other interleaved types are named'
# shellcheck disable=SC2016 # jq's variable
is "$(json '.tensors | sort_by(.offset) | [range(1; length) as $i | .[$i].offset - .[$i - 1].offset - .[$i - 1].bytes] | max')" \
    0 'and sized'
is "$status $(json '[.check.passed, .check.unchecked_tensors]')" '2 [false,24]' 'but not passed unchecked'
convert copy out.gguf --verify --keep-split opaque.gguf
same_file out-00001-of-00001.gguf opaque.gguf 'they are copied'
for command in 'gguf-convert -t f16 -o no.gguf' 'gguf-convert -t copy --tensor-type bf16=q8_0 -o no.gguf' \
    'gguf-convert --target-bpw 4 -o no.gguf' 'gguf-repack --layout gguf -o no.gguf' gguf-verify; do
    # shellcheck disable=SC2086 # several words
    run $command opaque.gguf
    refused 'tensor blk.0.(bf16_r16.weight: BF16_R16|q4_0_r8.weight: Q4_0_R8) has interleaved rows' "$command refuses them by name"
done

# Rows of 192 start in the middle of its blocks of 128.
# shellcheck disable=SC2016 # Perl's variables
craft bitnet.gguf 'start(1, 1); key("general.architecture", 8, "Q</a", "bitnet"); tensor("t.weight", 36, 0, 192, 6); pad();
    my @bytes; $bytes[32 * int($_ / 128) + $_ % 32] |= $_ * $_ % 7 % 3 << 6 - 2 * int($_ % 128 / 32) for 0 .. 1151;
    put("C* ", @bytes); put("f< x28", 0.375)'
convert f32 out.gguf bitnet.gguf
read-output data out.gguf t.weight >got
perl -e 'print pack "f<*", map { 0.375 * ($_ * $_ % 7 % 3 - 1) } 0 .. 1151' >wanted
same_file got wanted 'I2_S is decoded'
run gguf-info --json bitnet.gguf
is "$(json '[.tensors[0].type, .tensors[0].bytes, .engines]')" '["I2_S",320,["bitnet.cpp"]]' 'named and sized'
convert copy out.gguf bitnet.gguf
like "$stderr" 'warning: I2_S is not written.* IQ2_BN' 'a copy says that it becomes IQ2_BN'
convert iq1_bn out.gguf --pure --allow-requantize bitnet.gguf
verify --exact bitnet.gguf out.gguf
succeeded 'its weights survive a conversion'
head -c -30 bitnet.gguf >cut.gguf
run gguf-info cut.gguf
refused 'truncated' 'without its scale it is truncated'

done_testing
