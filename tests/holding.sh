#!/bin/sh
# Weights that a type cannot hold are refused when converting, and their loss fails when verifying.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# weights SHAPE CODE: in.gguf has the F32 weights that CODE gives, from $normal, $row and $col.
weights() {
    perl -e '($cols, $rows, $experts) = split ",", shift; srand 1; $code = eval "sub { $ARGV[0] }";
        for $row (0 .. $rows * ($experts || 1) - 1) { for $col (0 .. $cols - 1) {
            $normal = 2 * (rand() + rand() + rand()) - 3; print pack "f<", &$code } }' "$1" "$2" >raw
    echo "tensor t.weight F32 $1 raw" | model in.gguf
}

to_type() { convert q8_0 out.gguf --tensor-type "t=$1" --effort fast --allow-no-imatrix in.gguf; }

# survives TYPE PROMISE
survives() {
    to_type "$1"
    [ "$status" -ne 0 ] || verify in.gguf out.gguf
    succeeded "$2"
}

# is_refused TYPE PATTERN PROMISE
is_refused() {
    to_type "$1"
    refused "in.gguf: tensor t.weight: $2.*; use [A-Z0-9_]+ for this tensor" "$3"
    is "$(echo out.gguf*)" 'out.gguf*' 'nothing is written'
    advice=${stderr#*; use }
    survives "${advice%% *}" 'and the type that is named holds them'
}

type_table | awk '$2 !~ /^I[0-9]/ && $3 ~ /^[0-9]+$/ { print $2 }' >types
for sigma in 0.0003 0.0001 1e-9; do
    weights 512,8 "$sigma * \$normal"
    passed=
    while read -r type; do
        echo "tensor t.weight $type 512,8" | model --sparse zeros.gguf
        verify in.gguf zeros.gguf
        [ "$status" -eq 1 ] || passed="$passed $type"
    done <types
    is "$(wc -l <types) types:$passed" '50 types:' "zeros in place of weights of $sigma fail in every type"
done

weights 512,128 '0.0001 * $normal'
is_refused NVFP4 'NVFP4 cannot hold these weights, whose RMS is 0.0001' 'NVFP4 refuses weights that it would erase'
for type in IQ4_K IQ6_K IQ2_K Q6_0 Q4_K Q6_K F16; do
    survives "$type" "$type holds them"
done
run gguf-convert -q --target-bpw 4.55 --types nvfp4,q4_0 --json -o sized.gguf in.gguf
is "$status $(types weight)" '0 Q4_0' 'a size target takes a type that holds them'

weights 512,128 '1e-9 * $normal'
is_refused Q8_0 'Q8_0 cannot hold' 'so does Q8_0, with smaller ones'
is_refused F16 'F16 cannot hold' 'and F16'
weights 512,128 '1e-42 * $normal'
is_refused BF16 'BF16 cannot hold' 'and BF16'
weights 512,128 'rand() < 0.9 ? 0 : 0.02 * $normal'
is_refused Q1_0 'Q1_0 cannot hold' 'Q1_0 refuses weights that are mostly zeros'

for type in NVFP4 Q4_K F16; do
    weights 512,128 '$normal * ($row < 100 ? 1e-20 : 0.02)'
    survives "$type" "$type: dead rows do not stop a conversion"
    weights 512,32,4 '$normal * (1e-20, 0.02, 0, 1e-7)[$row / 32]'
    survives "$type" "$type: nor do dead experts"
    weights 512,32 0
    survives "$type" "$type: nor does a tensor of zeros"
done

weights 512,128,3 '$normal * (0.01, 0.0003, 0.01)[$row / 128]'
is_refused NVFP4 'expert 1: NVFP4 cannot hold' 'a faint expert that is not dead is refused'
weights 512,128,3 '$normal * (0.001, 0.00003, 0.001)[$row / 128]'
survives IQ4_K 'IQ4_K holds one'
damage out.gguf bad.gguf t.weight 'put(128 * $row, "\0" x (128 * $row))'
verify in.gguf bad.gguf
failed 'expert 1.* 100% from the reference' 'and its loss fails'

weights 512,128 '0.02 * $normal'
perl -e 'print pack "f<*", map { $_ % 32 ? 1 : 2**30 } 0 .. 511' >huge
perl -e 'print pack "f<*", map { $_ % 32 ? 1 : 4096 } 0 .. 511' >bounded
packed 'f<' 1 >count
for name in huge bounded; do
    printf '%s\n' "tensor t.weight.in_sum2 F32 512,1 $name" 'tensor t.weight.counts F32 1,1 count' | model "$name.imatrix"
done
for type in Q8_0 Q4_1 Q5_K IQ4_NL; do
    for name in huge bounded; do
        convert q8_0 out.gguf --tensor-type "t=$type" --imatrix "$name.imatrix" in.gguf
        convert f32 back.gguf out.gguf
        read-output data back.gguf t.weight >"$name.bytes"
    done
    same_file huge.bytes bounded.bytes "$type: importances count as at most 4096 times apart"
done

weights 512,128 '0.02 * $normal * ($col % 32 ? 1 : 5)'
convert q8_0 out.gguf --tensor-type t=Q1_0 --imatrix huge.imatrix in.gguf
verify --max-rmse 90% in.gguf out.gguf
succeeded 'Q1_0 does not give every weight the size of the important ones'

# The first block of each row is zeros.
weights 512,8 '$col < 64 ? 0 : 0.03 * (int(rand 3) - 1)'
for type in IQ1_BN:2 IQ2_BN:4; do
    header=${type#*:} type=${type%:*}
    survives "$type" "$type holds ternary weights"
    damage out.gguf bad.gguf t.weight "put(5 * \$row + $header + \$block, get($header, \$block))"
    verify in.gguf bad.gguf
    failed 'row 5: the block at column 64 ' "$type: a block of them that decodes to zeros fails"
done

done_testing
