#!/bin/sh
# --mmproj: what it writes, what it refuses, and that it loses nothing.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

make-folder Text llama 1 128 || bail_out 'make-folder failed'
cp -r Text Seeing
jq '{architectures: ["Qwen2_5_VLForConditionalGeneration"],
    text_config: (del(.architectures) | .rope_scaling = {type: "mrope", mrope_section: [4, 6, 6]}),
    vision_config: {depth: 2, hidden_size: 32, intermediate_size: 48, num_heads: 2, fullatt_block_indexes: [1]}}' \
    Text/config.json >Seeing/config.json
echo '{"image_mean": [0.25, 0.5, 0.75], "image_std": 0.5}' >Seeing/preprocessor_config.json

linear() { printf 'tensor visual.%s BF16 %s\n' "$1.weight" "$2,$3" "$1.bias" "$3"; }
{
    gguf-info --json --arch any Text/model.safetensors | jq -r '.tensors[] | "tensor \(.name) BF16 \(.shape | join(","))"'
    printf 'tensor visual.%s.weight BF16 %s\n' patch_embed.proj 14,14,2,3,32 merger.ln_q 32
    linear merger.mlp.0 128 128 && linear merger.mlp.2 128 128
    for block in blocks.0 blocks.1; do
        printf 'tensor visual.%s.weight BF16 32\n' "$block.norm1" "$block.norm2"
        linear "$block.attn.qkv" 32 96 && linear "$block.attn.proj" 32 32 && linear "$block.mlp.down_proj" 48 32
        linear "$block.mlp.gate_proj" 32 48 && linear "$block.mlp.up_proj" 32 48
    done
} >skeleton
model Seeing/model.safetensors <skeleton

run gguf-convert -t Q8_0 -o alone.gguf Seeing
like "$stderr" '30 tensors are for images.*--mmproj FILE' 'without the option, a note tells of the projector'
run gguf-convert -t Q8_0 -o text.gguf --verify --mmproj 'mmproj-{name}-{type}.gguf' Seeing
succeeded 'with it, the job succeeds'
unlike "$stderr" 'left out' 'and nothing is said to be left out'
same_file text.gguf alone.gguf 'the model is the same'
mv mmproj-Seeing-BF16.gguf wanted.gguf
run gguf-info --json wanted.gguf
is "$(json '.metadata | map({(.key): .value}) | add |
    [."general.name", ."general.type", ."clip.vision.n_wa_pattern", ."clip.vision.projection_dim"]')" \
    '["Seeing","mmproj",2,128]' "the projector has the model's name, and its own keys"
is "$(json '[.tensors[] | select(.name | test("embd.weight.1|0.attn_k")) | [.type, .shape]] | sort')" \
    '[["BF16",[32,32]],["F32",[14,14,3,32]],["F32",[32]]]' 'its matrices keep their type, and the rest is F32'

for pass in writes replaces; do
    run gguf-convert --mmproj new/only.gguf Seeing
    same_file new/only.gguf wanted.gguf "without a type it $pass only the projector"
done
tar -cf - Seeing | gguf-convert -q -t Q8_0 -o - --mmproj piped.gguf - >streamed.gguf
same_file piped.gguf wanted.gguf 'an archive in a pipe gives both'
run gguf-convert -n --json -t Q8_0 --mmproj unwritten.gguf Seeing
is "$status $(json .dry_run) $(echo unwritten*)" '0 true unwritten*' 'a dry run writes neither'

printf '#!/bin/sh\necho "$@" >>sent && rm "$@"\n' >send && chmod +x send
set -- -t Q8_0,Q4_0 -o 'up/{type}.gguf' --mmproj up/eyes.gguf --checksums up/sums --manifest up/manifest --card up/README.md Seeing
run gguf-convert "$@"
is "$(cd up && sha256sum -c sums | xargs)" 'Q8_0.gguf: OK Q4_0.gguf: OK eyes.gguf: OK' 'the checksums list the projector'
is "$(jq -c '[.outputs[] | [.type, .projector, (.inputs | length > 0)]]' up/manifest)" \
    '[["Q8_0",null,true],["Q4_0",null,true],["BF16",true,true]]' 'so does the manifest'
like "$(grep '^| \[' up/README.md | tail -n 1)" 'eyes.gguf.*BF16 projector' 'and the card, last'
run gguf-convert --mmproj up/more.gguf --checksums up/sums Seeing
is "$(grep -c . up/sums)" 4 'a projector alone can be added to them'
rm -r up
for pass in first resumed; do
    run gguf-convert --each ./send --resume "$@"
    is "$status $(xargs <sent) $(grep -c . up/sums)" '0 up/Q8_0.gguf up/Q4_0.gguf up/eyes.gguf 3' "--each gets it once: the $pass run"
done

# try ARGUMENT...: on the folder m. It must leave no model behind if it is refused.
try() {
    run gguf-convert -t BF16 -o out.gguf "$@" m
    [ ! -e out.gguf ] || [ "$status" -eq 0 ] || status=3
    rm -f out.gguf
}
start() { rm -rf m p.gguf && cp -r "${1-Seeing}" m; }

start
while IFS='|' read -r options message; do
    # shellcheck disable=SC2086 # several words
    try $options
    refused "$message" "$options is refused"
done <<'END'
--mmproj text.gguf|text.gguf: is another model
--force --mmproj out.gguf|needs a file of its own
--force --mmproj ./out.gguf|two outputs have this name
--force --mmproj m/model.safetensors|same file as an input
--force --mmproj m/preprocessor_config.json|same file as an input
--force --mmproj p.gguf --manifest p.gguf|needs a file of its own
--mmproj -|needs a file of its own
--mmproj text.gguf/p.gguf|text.gguf.*Not a directory
END
same_file text.gguf alone.gguf 'and the model that was named is still there'
run gguf-convert -o out.gguf --mmproj p.gguf m
refused 'name the type' 'an output needs a type'
run gguf-convert -t Q8_0 -o out.gguf --mmproj p.gguf text.gguf
refused 'is for a Hugging Face folder' 'a GGUF file has no projector'
start Text && try --mmproj p.gguf
refused 'class LlamaForCausalLM has no projector' 'nor has a text model'

while IFS=';' read -r file filter message; do
    start && jq "$filter" "Seeing/$file" >"m/$file" && try --mmproj p.gguf
    refused "$message" "$filter is refused"
done <<'END'
config.json;.vision_config.hidden_act = "gelu";hidden_act is "gelu"
config.json;.vision_config.window_size = 56;window_size is 56
config.json;.vision_config.fullatt_block_indexes = [0];fullatt_block_indexes is
config.json;.vision_config.num_heads = 5;num_heads is 5
config.json;.vision_config.depth = 3;has no tensor visual.blocks.2.norm1.weight
config.json;.vision_config.depth = 513;exceeds the limit of 512
config.json;.vision_config += {depth: 1, fullatt_block_indexes: [0]};visual.blocks.1.* has no place
config.json;.vision_config.patch_size = 16;patch_embed.proj.weight: its type or shape
preprocessor_config.json;.image_std = [0.5, 0, 0.5];has no image_std for each colour
preprocessor_config.json;del(.image_mean);has no image_mean for each colour
preprocessor_config.json;.do_normalize = false;does not divide by 255
END
try
succeeded 'none of that matters without the option'
start && rm m/preprocessor_config.json && try --mmproj p.gguf
refused 'preprocessor_config.json: is missing' 'the settings for images are needed'
start && sed '/merger.mlp.2/s/128$/64/' skeleton | model m/model.safetensors && try --mmproj p.gguf
refused 'merger.mlp.2.weight: its type or shape' 'and a tower that ends in the width of the text'
start && sed 's/ visual/ model.language_model.visual/' skeleton | model m/model.safetensors && try --mmproj p.gguf
succeeded 'a tower may be nested in other modules'

done_testing
