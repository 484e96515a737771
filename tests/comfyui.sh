#!/bin/sh
# Diffusion outputs, read with the gguf package under the conditions of ComfyUI-GGUF's loader. ComfyUI is not run.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

python=${GGUF_PYTHON:-python3}
if ! "$python" -c 'import gguf' 2>/dev/null; then
    [ -z "${GGUF_PYTHON-}" ] || bail_out "$python has no gguf package"
    echo '1..0 # SKIP GGUF_PYTHON does not name a Python with the gguf package'
    exit
fi

pattern=803f00c0403f203e90bf603f10c0
printf "%s $pattern\n" 'double_blocks.0.img_attn.proj.weight BF16 64,256' 'double_blocks.0.img_attn.proj.bias BF16 64' \
    'single_blocks.0.modulation.lin.weight BF16 96,256' 'single_blocks.0.linear1.weight BF16 16,320' \
    'img_in.weight BF16 256,64' 'pad_token BF16 1,2048' 'kind_embedding.weight BF16 3,2048' |
    make-safetensors flux.safetensors '{"config":"{}"}'
printf "%s $pattern\n" 'head.modulation BF16 1,2,1024' 'patch_embedding.weight BF16 64,16,1,2,2' \
    'blocks.0.ffn.2.weight BF16 64,256' | make-safetensors wan.safetensors
printf "%s $pattern\n" 'input_blocks.9.0.op.weight BF16 32,32,3,3' 'input_blocks.0.0.weight BF16 64,4,3,3' \
    'middle_block.1.to_q.weight BF16 320,320' | make-safetensors sd1.safetensors

for name in flux wan sd1; do
    run gguf-convert -q --strict -t BF16,Q8_0,Q4_0,Q4_K_S -o "$name-{type}.gguf" "$name.safetensors"
    run "$python" "$srcdir/tests/support/load_as_comfyui.py" "$name.safetensors" "$name"-*.gguf
    is "$status $stdout" "0 $name $name $name $name" "$name has the checkpoint's tensors under four presets"
done
convert COPY copy.gguf flux.safetensors
run "$python" "$srcdir/tests/support/load_as_comfyui.py" flux.safetensors copy.gguf
like "$stderr" 'is read raw' 'a parameter in BF16 would not load'

done_testing
