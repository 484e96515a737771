#!/bin/sh
# Importance matrices: both formats, their faults, and what the output says of them.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 2 | model in.gguf
tiny-llama 2 | imatrix_skeleton | model whole.gguf
tiny-llama 1 | imatrix_skeleton | model short.gguf

plan in.gguf iq2_xs
like "$status $stderr" '^0 .*warning: .*needs an imatrix' 'a dry run warns that IQ2 needs an imatrix'
convert iq2_xs out.gguf in.gguf
refused 'needs an imatrix.*--imatrix' 'a run refuses'
plan --strict --allow-no-imatrix in.gguf iq2_xs
succeeded 'unless told to go without'

plan --imatrix short.gguf in.gguf iq2_xs
refused "$(printf 'blk.1.%s.weight, ' attn_k attn_output attn_q ffn_down ffn_gate)blk.1.ffn_up.weight;" \
    'every tensor that needs an entry and has none is listed'
plan --imatrix short.gguf --tensor-type "$(echo "$stderr" | cut -d "'" -f 2)" in.gguf iq2_xs
is "$(types ffn_up)" 'IQ2_XS Q4_K' 'with a rule that makes them safe'
plan --imatrix short.gguf in.gguf q4_k_m
like "$status $stderr" '^0 .*warning: short.gguf: has no entry for 7 ' 'other missing entries are counted'

tiny-llama 2 | sed 's/F16 256,/F16 512,/' | imatrix_skeleton | model other.gguf
plan --imatrix other.gguf in.gguf q4_k_m
refused 'other.gguf: tensor blk.0.attn_k.weight: has 512 importances, but the model needs 256' \
    "another model's imatrix is refused"

weighted() { json '[.outputs[0].tensors[] | select(.imatrix).name] | join(" ")'; }
plan --strict --imatrix whole.gguf --include-weights 0.attn_k --include-weights 1.ffn_up in.gguf q4_0
is "$(weighted)" 'blk.0.attn_k.weight blk.1.ffn_up.weight' '--include-weights picks entries'
plan --strict --imatrix whole.gguf --exclude-weights attn --exclude-weights blk.0 in.gguf q4_0
is "$(weighted | wc -w)" 3 '--exclude-weights drops them'
plan --imatrix short.gguf --prune-layers 0 in.gguf q4_0
is "$status:$(weighted)" 0: 'after pruning, entries go by the old names'
run gguf-convert --imatrix whole.gguf --include-weights none in.gguf whole.gguf q4_0
refused 'the same file as an input' 'an imatrix is never written to, even an unused one'

# One stack of three experts. Each imatrix below is given as a Perl list of its 768 importances.
echo 'tensor w.weight F32 256,4,3' | model experts.gguf

gguf_imatrix() {
    craft "$1" "start(2, 0); tensor('w.weight.in_sum2', 0, 0, 256, 3); tensor('w.weight.counts', 0, 3072, 1, 3);
                pad(); put('f<*', map({ 4 * \$_ } $2), ${3:-4, 4, 4}); pad()"
}

legacy_imatrix() {
    craft "$1" "put('V V/a V V f<*', 1, 'w.weight', 2, 768, map { 2 * \$_ } $2); put('V V/a', 9, 'C:\\\\text.txt')"
}

for format in gguf legacy; do
    for value in -1 NaN Inf; do
        "${format}_imatrix" bad "(2) x 517, '$value', (2) x 250"
        plan --imatrix bad experts.gguf q4_k
        refused "bad: tensor w.weight: expert 2, column 5: the importance is" "$format: $value is refused, and placed"
    done
done
gguf_imatrix bad '(2) x 768' '4, -4, 4'
plan --imatrix bad experts.gguf q4_k
refused 'expert 1: the count of tokens is -4' 'so is a negative count'

gguf_imatrix unreached.gguf '1 .. 256, (0) x 256, 1 .. 256' '4, 0, 4'
legacy_imatrix unreached.dat '1 .. 256, (1) x 256, 1 .. 256'
for file in unreached.gguf unreached.dat; do
    run gguf-convert -q --json --imatrix "$file" experts.gguf "from-$file" q4_k
    is "$(json .unweighted_blocks)" 4 "$file: the blocks of an expert that no token reached are counted"
    convert f32 back.gguf "from-$file"
    read-output data back.gguf w.weight >"$file.f32"
done
same_file unreached.gguf.f32 unreached.dat.f32 'both formats give the same weights'

convert q4_k out.gguf --imatrix "$PWD/unreached.dat" experts.gguf
model keys.gguf <<END
kv quantize.imatrix.file str unreached.dat
kv quantize.imatrix.dataset str text.txt
kv quantize.imatrix.entries_count u32 1
kv quantize.imatrix.chunks_count u32 9
END
is "$(read-output keys out.gguf | tail -n 4)" "$(read-output keys keys.gguf)" 'the keys name files without their folders'

head -c 3096 unreached.dat >old.dat
plan --strict --imatrix old.dat experts.gguf q4_k
succeeded 'a legacy file needs no trailer'

head -c 3000 unreached.dat >cut.dat
head -c 3000 unreached.gguf >cut.gguf
echo 'a calibration text' >text
: >empty
echo 'tensor w.weight.in_sum2 F32 256,3' | model half.gguf
printf 'tensor w.weight.%s\n' 'in_sum2 F16 256,3' 'counts F32 1,3' | model f16.gguf
printf 'tensor w.weight.%s\n' 'in_sum2 F32 256,3' 'counts F32 1,2' | model counts.gguf
printf 'tensor w.weight.%s importance\n' 'in_sum2 F32 384,2' 'counts F32 1,2' | model reshaped.gguf
while read -r file message; do
    plan --imatrix "$file" experts.gguf q4_k
    refused "^gguf-convert: $file: .*$message" "$file is refused: $message"
done <<END
absent No such file
cut.dat truncated
cut.gguf truncated
text is not an imatrix
empty is not an imatrix
in.gguf is not an imatrix
half.gguf w.weight.counts: is missing
f16.gguf does not hold F32 values
counts.gguf 2 counts for 3 rows
reshaped.gguf rows of 384
END

done_testing
