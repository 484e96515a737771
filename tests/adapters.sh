#!/bin/sh
# --merge-lora and --base, where no Python is needed. adapters-peft.sh compares their results with PEFT's.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# A model of ones, and factors whose product is 2 * 0.5 * 0.25 throughout.
perl -e 'print pack "f<*", (1) x (1100 * 6)' >ones
perl -e 'print pack "f<*", (0.5) x (1100 * 2)' >a
perl -e 'print pack "f<*", (0.25) x (2 * 6)' >b
printf '%s\n' 'kv general.architecture str llama' 'tensor blk.0.ffn_up.weight F32 1100,6 ones' | model ones.gguf
pair() {
    printf '%s\n' "kv general.architecture str ${2-llama}" 'kv general.type str adapter' 'kv adapter.type str lora' \
        "kv adapter.lora.alpha f32 $1" 'tensor blk.0.ffn_up.weight.lora_a F32 1100,2 a' \
        'tensor blk.0.ffn_up.weight.lora_b F32 2,6 b'
}
values() {
    tail -c "+$(($(gguf-info --json out.gguf | jq '.tensors[0].offset') + 1))" out.gguf |
        perl -0777 -ne 'my %seen = map { $_ => 1 } unpack "f<6600"; print join " ", sort keys %seen'
}
pair 4 | model four.gguf
pair 0 | model 'a:b.gguf'
while read -r wanted options; do
    # shellcheck disable=SC2086 # several words
    convert F32 out.gguf $options ones.gguf
    is "$(values)" "$wanted" "$options gives $wanted"
done <<'END'
1.5 --merge-lora four.gguf
1.25 --merge-lora a:b.gguf
0.75 --merge-lora four.gguf:-0.5
1 --merge-lora four.gguf:0
2.25 --merge-lora four.gguf --merge-lora a:b.gguf:3
END

pair 4 qwen2 | model other.gguf
pair 4 | sed '$d' | model half.gguf
pair 4 | sed 's/2,6 b/2,5/' | model narrow.gguf
pair 4 | sed 's/blk.0/blk.1/' | model deep.gguf
perl -e 'print pack "V*", (0x7fffffff) x 12' >nan
pair 4 | sed 's/2,6 b/2,6 nan/' | model nan.gguf
while read -r value wanted; do
    convert BF16 out.gguf --merge-lora "$value" ones.gguf
    refused "$wanted" "$value is refused"
done <<'END'
other.gguf for the architecture 'qwen2'
half.gguf the other is missing
narrow.gguf does not suit the base model's blk.0.ffn_up.weight
deep.gguf has no blk.1.ffn_up.weight
nan.gguf not finite
ones.gguf not a LoRA adapter
four.gguf:half not a scale
four.gguf:nan not a finite number
missing No such file
END
run gguf-convert --force -t F32 -o four.gguf --merge-lora four.gguf ones.gguf
refused four.gguf 'no output replaces the adapter'

make-folder base llama 1
make-adapter peft base 32
convert BF16 base.gguf base
convert F32 lora.gguf --base base peft
is "$(gguf-info --get adapter.lora.alpha lora.gguf) $(gguf-info --json lora.gguf | jq '.tensors | length')" '64 14' \
    'a PEFT folder becomes an adapter'
convert F32 out.gguf --base base.gguf peft/
same_file out.gguf lora.gguf 'the base may be a GGUF file'
verify lora.gguf
succeeded 'the adapter is sound'
run gguf-convert --force -t F32 -o base.gguf --base base.gguf peft
refused base.gguf 'no output replaces the base'
convert F32 out.gguf peft
refused 'with --base or --merge-lora' 'without a base, the options are named'
convert F32 out.gguf --base base.gguf base
refused '--base is for' 'a base is not for a model'

convert BF16 merged.gguf --verify --merge-lora peft base
succeeded 'a merge is verified'
verify --exact base.gguf merged.gguf
failed blk.0.ffn_down 'and differs from the base'
convert Q4_0 indirect.gguf merged.gguf
for options in '--threads 1' '--threads 3'; do
    # shellcheck disable=SC2086
    convert Q4_0 out.gguf $options --merge-lora lora.gguf base.gguf
    same_file out.gguf indirect.gguf "with $options, quantizing while merging gives what quantizing the merged file does"
done

echo Q4_0 >release
run gguf-convert -q --release release --merge-lora peft:1 --manifest manifest.json -o 'r-{type}.gguf' base
same_file r-Q4_0.gguf indirect.gguf 'so does a release'
like "$(jq -r '.inputs[].name' manifest.json)" adapter_model.safetensors 'whose manifest has the adapter'
echo 'Q4_0 --merge-lora peft' >release
run gguf-convert -q --release release -o 'r-{type}.gguf' base
refused 'for the whole job' 'one line of it cannot merge'
convert Q4_0 out.gguf --score release --merge-lora peft base
refused 'without the adapter' 'a merge is not scored against the base'

convert Q8_0 base8.gguf base.gguf
convert Q8_0 lora8.gguf lora.gguf
convert F32 base32.gguf base8.gguf
convert F32 lora32.gguf lora8.gguf
convert F32 wanted.gguf --merge-lora lora32.gguf base32.gguf
convert F32 out.gguf --merge-lora lora8.gguf base8.gguf
same_file out.gguf wanted.gguf 'a quantized model and adapter merge as their decoded weights do'

# A file's times are trusted only once they are a few seconds old.
sleep 3
convert Q8_0 out.gguf --resume --merge-lora four.gguf ones.gguf
run gguf-convert --json --resume -t Q8_0 -o out.gguf --merge-lora four.gguf ones.gguf
kept=$(json .outputs[0].kept)
run gguf-convert --json --force --resume -t Q8_0 -o out.gguf --merge-lora four.gguf:2 ones.gguf
is "$kept $(json .outputs[0].kept)" 'true false' '--resume keeps a merge, but not one at another scale'

with_config() {
    rm -rf changed && cp -r peft changed
    jq "$1" peft/adapter_config.json >changed/adapter_config.json
    convert BF16 out.gguf --merge-lora changed base
}
while IFS='|' read -r filter wanted; do
    with_config "$filter"
    refused "$wanted" "$filter is refused by name"
done <<'END'
.peft_type = "IA3"|peft_type is 'IA3'
.init_lora_weights = "pissa_niter_4"|init_lora_weights is pissa
.layer_replication = [[0, 1]]|layer_replication
.trainable_token_indices = [1]|trainable_token_indices
.use_dora = true|has no magnitudes
.use_rslora = "yes"|use_rslora
.lora_alpha = "16"|not a finite number
.alpha_pattern = {"(": 1}|not a usable regular expression
.alora_invocation_tokens = [5, 6]|activated LoRA
END
convert F16 out.gguf --base base changed
is "$(gguf-info --get adapter.alora.invocation_tokens out.gguf | jq -c .)" '[5,6]' 'which is an adapter, with its tokens'

# with_tensors BASE <LINES: F32 tensors of one value, by their names in the model and their shapes.
with_tensors() {
    cp peft/adapter_config.json changed
    sed 's/^/base_model.model./; s/ \([0-9,]*\)$/ F32 \1 0000003e/' | make-safetensors changed/adapter_model.safetensors
    convert F32 out.gguf --merge-lora changed "$1"
}
while IFS='|' read -r tensors wanted; do
    echo "$tensors" | tr ';' '\n' >lines
    with_tensors base <lines
    refused "$wanted" "$tensors is refused"
done <<'END'
lm_head.weight 324,256|another number of tokens
score.weight 2,256|score.weight: has no place
lm_head.lora_A.weight 2,256|has no B
lm_head.lora_B.weight 320,2|lora_B.weight: is no part of a plain LoRA
model.layers.1.mlp.up_proj.lora_A.weight 2,256;model.layers.1.mlp.up_proj.lora_B.weight 896,2|past the last layer
END

make-folder moe 2 1 128
each_expert() {
    for number; do printf "model.layers.0.mlp.experts.$number.up_proj.lora_%s\n" 'A.weight 2,128' 'B.weight 48,2'; done
}
each_expert 0 1 >lines && with_tensors moe <lines
convert F32 moe.gguf moe
run gguf-verify --json --exact moe.gguf out.gguf
is "$(json '[.tensors[] | select(.passed | not) | .name, (.experts | map(.largest_error * 100 | round))]')" \
    '["blk.0.ffn_up_exps.weight",[100,100]]' 'the pairs of single experts are stacked'
for number in 0 1; do
    each_expert "$number" >lines && with_tensors moe <lines
    refused 'all or none|does not suit' "a pair for only expert $number is refused"
done
printf 'model.layers.0.mlp.experts.lora_%s\n' 'A.weight 4,48' 'B.weight 128,4' >lines
with_tensors moe <lines
succeeded 'a pair for fused experts is merged'
jq '.peft_version = "0.18.1"' peft/adapter_config.json >changed/adapter_config.json
convert F32 out.gguf --merge-lora changed moe
refused 'before 0.19.1' 'but not in the layout of an older PEFT'

done_testing
