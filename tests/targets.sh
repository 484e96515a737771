#!/bin/sh
# Size targets, and the recipes that they save.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 3 | model in.gguf
tiny-llama 3 | imatrix_skeleton | model imatrix.gguf

# aim OUTPUT ARGUMENT...
aim() {
    aim_output=$1
    shift
    rm -f "$aim_output"
    run gguf-convert -q --device cpu --effort fast --json -o "$aim_output" "$@"
}

# lands TARGET PROMISE FILE...
lands() {
    target=$1 promise=$2
    shift 2
    size=$(cat "$@" | wc -c)
    test "$size" -le "$target" && test "$((size * 100))" -ge "$((target * 98))"
    verdict $? "$promise" "$size bytes for $target" "$stderr"
}

used_types() { json '[.outputs[].tensors[].type] | unique | join(" ")'; }
nearest() { echo "$stderr" | sed 's/.*nearest possible is [^ ]* \([0-9.]*\).*/\1/'; }

mkdir many
aim 'many/{type}.gguf' --imatrix imatrix.gguf --target-size 400K,0.7M --target-size 1MiB --target-bpw 2.5,4.25 -t Q8_0 in.gguf
is "$(cd many && echo *)" '0.7M.gguf 1MiB.gguf 2.5bpw.gguf 4.25bpw.gguf 400K.gguf Q8_0.gguf' 'targets and presets share a run'
lands 400000 'a small target is met' many/400K.gguf
lands 700000 'so is a middling one' many/0.7M.gguf
lands 1048576 'and a large one' many/1MiB.gguf
is "$(json '[.presets[4:][] | .bits_per_weight / (.type | rtrimstr("bpw") | tonumber) | . <= 1 and . >= 0.98]')" \
    '[true,true]' 'bits a weight are met'
verify in.gguf many/0.7M.gguf
succeeded 'the file passes verification'

for device in cpu:portable cpu cuda; do
    if [ "$device" = cuda ] && ! has_gpu; then
        skip 'no GPU'
        continue
    fi
    aim out.gguf --device "$device" --threads 3 --imatrix imatrix.gguf --target-size 0.7M in.gguf
    same_file out.gguf many/0.7M.gguf "$device: a run of its own gives the same file"
done

aim out.gguf --target-bpw 4.25 in.gguf
is "$(json '[.outputs[0].tensors[] | select(.name | test("blk.1.attn_[vq]")) | .bytes * 8 / .shape[0] / .shape[1]] | .[1] > .[0]')" \
    true 'attention values get more bits than queries'
is "$(read-output keys out.gguf | grep -c general.file_type)" 1 'the file has a file type'

# head_bytes KEY...: of a model whose logits are large, with these keys too
perl -e 'print pack "f*", (8) x 256' >gains
head_bytes() {
    { printf 'kv %s\n' "$@" && tiny-llama 3 | sed 's/output_norm.weight F32 256$/& gains/'; } | model loud.gguf
    plan --effort fast --target-bpw 4.25 loud.gguf
    json '.outputs[0].tensors[] | select(.name == "output.weight").bytes'
}
loud=$(head_bytes 'llama.logit_scale f32 1') divided=$(head_bytes 'llama.logit_scale f32 16')
is "$((divided < loud)) $(head_bytes 'llama.logit_scale f32 0.0625')" "1 $divided" \
    'the output matrix gets fewer bits where the logits are scaled down, in either spelling'

aim out.gguf --target-bpw 3 in.gguf
unlike "$(used_types)" 'IQ[12]|IQ3_XXS|TQ|Q1_0' 'without an imatrix, no type that needs one is chosen'

aim out.gguf --target-size 800K --tensor-type ffn_up=q8_0 --output-tensor-type q2_k --token-embedding-type f16 in.gguf
is "$(types 'ffn_up|^output.w|token')" 'Q2_K F16 Q8_0 Q8_0 Q8_0' 'rules and options are obeyed'
lands 800000 'and the rest makes up for them' out.gguf
aim out.gguf --target-bpw 6 --types q4_0,Q8_0 in.gguf
is "$(used_types)" 'F32 Q4_0 Q8_0' '--types limits the candidates'
aim set.gguf --target-size 800K --split-max-size 200K --layout mmq in.gguf
lands 800000 'shards count together' set-0*.gguf
aim out.gguf --target-size 500K --prune-layers 1 --imatrix imatrix.gguf in.gguf
lands 500000 'pruned layers do not count' out.gguf
{ echo 'kv general.alignment u32 4096' && tiny-llama 2 4; } | model experts.gguf
tiny-llama 2 4 | imatrix_skeleton | model experts-imatrix.gguf
aim out.gguf --target-size 1.2M --imatrix experts-imatrix.gguf experts.gguf
lands 1200000 'padding and stacks of experts count' out.gguf

aim padded.gguf --target-size 1M --split-max-tensors 4 experts.gguf
lands 1000000 'also where only the first shard has such padding' padded-0*.gguf
aim least.gguf --target-size 1K --split-max-size 100K in.gguf
least=$(nearest)
aim least.gguf --target-size "$least" --split-max-size 100K in.gguf
lands "$least" 'the least target for shards can be met' least-0*.gguf

for option in --target-size=1K --target-size=1G --target-bpw=0.5 --target-bpw=20; do
    aim out.gguf "$option" in.gguf
    refused "the target .*; the nearest possible is ${option%=*} [0-9]" "$option is refused"
    aim out.gguf "${option%=*}" "$(nearest)" in.gguf
    succeeded 'the nearest target that it names can be met'
done
aim out.gguf --target-size 1K in.gguf
like "$stderr" 'imatrix allows smaller' 'a refusal says what an imatrix would allow'
aim out.gguf --target-size "$(($(nearest) - 1))" in.gguf
refused 'too small' 'a byte less than the least cannot be met'
echo 'tensor blk.0.w.weight F32 256,64' | model lone.gguf
aim out.gguf --target-bpw 7.5 lone.gguf
refused 'within 2%.*--target-bpw 6.563' 'a target between the types of a lone tensor is refused'
is "$(ls out.gguf 2>/dev/null)" '' 'and nothing is written'

for options in '--target-size big' '--target-size=' '--target-bpw 4,25x' '--target-bpw 0' '--target-bpw nan' \
    '--target-bpw 4 --types q4_k_m' '--target-bpw 4 --types ,' '--target-bpw 4 --pure' '-t q8_0 --types q4_0'; do
    # shellcheck disable=SC2086 # several words
    aim out.gguf $options in.gguf
    refused '(--target|--types|--pure)' "$options is refused"
done

# matrices COLUMNS WEIGHT...: WEIGHT is Perl, with the index in $_.
matrices() {
    columns=$1 n=0
    shift
    for weight; do
        perl -e "print pack 'f<*', map { $weight } 0 .. $columns * ${rows:-16} - 1" >"weights$n"
        echo "tensor blk.$n.w.weight F32 $columns,${rows:-16} weights$n"
        n=$((n + 1))
    done | model odd.gguf
}
# shellcheck disable=SC2016 # Perl's variable
{
    matrices 256 '($_ * $_ % 7 % 3 - 1) / 64' 'sin($_ * $_)'
    aim out.gguf --target-bpw 5.1 odd.gguf
    is "$(types .)" 'TQ1_0 Q8_0' 'ternary weights get a ternary type, and leave their bits to others'
    matrices 256 '1e9 * sin($_)' 'sin($_ * $_)'
    aim out.gguf --target-bpw 18.25 odd.gguf
    like "$(types .)" '^F32 I?Q4' 'a tensor that no type can hold stays as it is'
    matrices 256 '$_ == 600 ? "nan" : 1'
    aim out.gguf --target-bpw 4.5 odd.gguf
    refused 'blk.0.w.weight: row 2, column 88: .*NaN' 'a NaN in the sample is named'
    matrices 96 'sin($_ * $_)'
    aim out.gguf --target-bpw 5.5 --types q4_k odd.gguf
    is "$(json '.outputs[0].tensors[0] | [.type, .fallback_from]')" '["Q5_0","Q4_K"]' 'rows that fit no candidate fall back'
    rows=8192
    matrices 256 '$_ >> 8 == 2 ? sin($_) : 0'
    aim out.gguf --target-bpw 4.5 odd.gguf
    like "$(types .)" '^I?Q4' 'a sample of zeros does not pass for a grid'
    matrices 256 '$_ >> 8 == 2 ? 9 * sin($_) : $_ % 3 - 1'
    aim out.gguf --target-bpw 1.7 odd.gguf
    refused 'TQ1_0 holds the rows that were sampled, but not all' 'a grid that only the sample lies on is an error'
}

data_of() { gguf-convert -q --remove general.file_type -t copy -o - "$1"; }
aim out.gguf --imatrix imatrix.gguf --target-bpw 3.5 --save-recipe recipe in.gguf
data_of out.gguf >wanted
{ printf '\357\273\277# for 3.5 bits\n\n' && cat recipe; } | sed 's/$/\r/' >typed
for file in recipe typed; do
    aim again.gguf --strict --imatrix imatrix.gguf --tensor-type-file "$file" -t Q4_K_M in.gguf
    data_of again.gguf >got
    same_file got wanted "the $file file gives the same tensors"
done
run gguf-convert -q -n --effort fast --imatrix imatrix.gguf --target-bpw 3.5,5 --save-recipe 'r-{type}' in.gguf
same_file r-3.5bpw recipe 'a dry run saves the recipes'
run gguf-convert -q -n -t q4_0,q8_0 --save-recipe one in.gguf
refused '\{type\}' 'several recipes need {type}'
run gguf-convert -q -n -t q4_0 --save-recipe in.gguf in.gguf
refused 'input' 'a recipe cannot replace the input'
printf 'tensor\t%s\tF32\t32,2\n' 'A #b=(c.weight' 'a|b.weight' | make-model names.gguf
aim out.gguf -t q8_0 --tensor-type '^A\s=q4_0' --save-recipe recipe names.gguf
plan --strict -t q5_0 --tensor-type-file recipe names.gguf
is "$(types .)" 'Q4_0 Q8_0' 'any name survives a recipe'
echo 'tensor Q-proj_norm.weight F32 32,2' | model kept.gguf
plan -t q8_0 --tensor-type Q-proj_norm.weight=f16 --save-recipe recipe kept.gguf
plan -t q8_0 --tensor-type-file recipe kept.gguf
is "$(types .)" F16 'even that of a tensor that presets keep'

plan -t q8_0 --custom-q '^blk\.0\.ffn_up\.weight$=q4_0,ffn_up=q4_1,^BLK\.[12]\.FFN_DOWN\.weight$=q5_1' \
    --custom-q '^blk\.1\.ffn_up\.weight$=q5_0,^BLK\.0\.ffn_down\.weight$=q6_k,^blk\.0\.ffn_down\.weight$=q2_k' in.gguf
is "$(types 'ffn_(up|down)')" 'Q6_K Q4_0 Q5_1 Q4_1 Q5_1 Q4_1' 'of whole names and patterns alike, the first rule wins'

awk 'BEGIN { for (i = 0; i < 50000; i++) print "tensor t" i ".weight F32 32,2" }' | model --sparse wide.gguf
awk 'BEGIN { for (i = 0; i < 50000; i++) print "^u" i "\\.weight$=q4_0" }' >unmatched
run timeout 60 gguf-convert -q -n -t q8_0,q5_0 -o '{type}.gguf' --tensor-type-file unmatched wide.gguf
like "$status $(echo "$stderr" | wc -l) $(echo "$stderr" | tail -n 1)" '^0 11 .*50000 of the 50000 rules match nothing' \
    "another model's recipe is warned of in a few lines"

convert q4_0 q4.gguf --pure in.gguf
run gguf-convert --strict -q --json --pure -t q8_0 -o q8.gguf q4.gguf
is "$status $(json '.relative_rmse == 0')" '0 true' 'Q4_0 to Q8_0 is exact, and draws no warning'
convert tq1_0 t1.gguf --pure in.gguf
run gguf-convert --strict -q --json --pure -t tq2_0 -o t2.gguf t1.gguf
is "$status $(json '.relative_rmse == 0')" '0 true' 'so is TQ1_0 to TQ2_0'

# Only files that are some seconds old are known again by their times.
mkdir again
set -- -q --json --device cpu --effort fast --resume --imatrix imatrix.gguf --target-size 700K -o again/m.gguf in.gguf
sleep 3
run gguf-convert "$@"
every_type() { json "[.outputs[].tensors[].type]"; }
measured=$(every_type)
record=$(find again/.ggufkit -type f ! -name m.gguf)
run gguf-convert "$@"
is "$(json '.outputs[0].kept') $(every_type)" "true $measured" 'a resumed target chooses the same types'
jq -c 'map(.[-1] |= reverse)' "$record" >reversed && cp reversed "$record"
run gguf-convert --dry-run "$@"
test "$(every_type)" != "$measured"
verdict $? 'from the record of what it measured'
touch imatrix.gguf
run gguf-convert --dry-run "$@"
is "$(every_type)" "$measured" 'unless an input has been touched'

done_testing
