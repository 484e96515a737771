#!/bin/sh
# Floats that become NVFP4 gain a tensor scale, where llama.cpp applies one.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# weights FILE COUNT SIZE...: so many random F32 weights below each size, of which the last is the size itself.
weights() {
    file=$1
    shift
    perl -e 'srand 1; my $count = shift;
        for my $size (@ARGV) { print pack "f<*", (map { $size * (rand(2) - 1) } 2 .. $count), -$size }' "$@" >"$file"
}

weights faint 524288 0.0001
weights stack 16384 1344 1345 0.001
skeleton() {
    cat <<END
kv general.architecture str $1
tensor output.weight BF16 256,64
tensor token_embd.weight BF16 256,64
tensor blk.0.attn_k.weight F16 256,64
tensor blk.0.ffn_up.weight BF16 256,64
tensor blk.0.ffn_up.bias F32 64
tensor blk.1.attn_q.weight F32 256,2048 $2
tensor blk.1.ffn_down_exps.weight F32 256,64,3 $3
END
}
skeleton llama faint stack | model in.gguf
scales() { gguf-info --json "$1" | jq -r '[.tensors[] | select(.name | endswith("scale")) | .name, .type, .shape[]] | join(" ")'; }

# shellcheck disable=SC2016 # Perl's variables
exponents() {
    gguf-info --json out.gguf | jq -r --arg name "$1" '.tensors[] | select(.name == $name) | .offset, .bytes' | xargs \
        perl -e 'open my $in, "<:raw", "out.gguf"; seek $in, shift, 0; read $in, $_, shift;
            print "@{[map log($_) / log 2, unpack q(f<*)]}"'
}

convert NVFP4 out.gguf --device cpu --threads 4 --verify in.gguf
succeeded 'weights that are too faint or too large for its blocks are held and verified'
is "$(scales out.gguf)" 'blk.0.attn_k.scale F32 1 blk.1.attn_q.scale F32 1 blk.1.ffn_down_exps.scale F32 3' \
    'the head, the embedding and a network with a bias get none'
is "$(exponents blk.1.attn_q.scale); $(exponents blk.1.ffn_down_exps.scale)" '-23; 0 1 -20' \
    'each is the least power of two that leaves its weights within 1344'
run gguf-verify --device cpu --json in.gguf out.gguf
succeeded 'gguf-verify applies them'
convert NVFP4 one.gguf --device cpu --threads 1 in.gguf
same_file one.gguf out.gguf 'threads do not change them'
if has_gpu; then
    convert NVFP4 gpu.gguf --device cuda --verify in.gguf
    same_file gpu.gguf out.gguf 'nor does the device'
else
    skip 'no GPU, to convert there'
fi

run gguf-convert -q -t Q8_0,NVFP4 -o '{type}.gguf.zst' in.gguf
convert COPY unpacked.gguf NVFP4.gguf.zst
same_file unpacked.gguf out.gguf 'nor do other outputs, or compression'
for pass in first second; do
    run gguf-convert --resume -t NVFP4 -o resumed.gguf in.gguf
    same_file resumed.gguf out.gguf "nor does --resume, the $pass time"
    touch in.gguf
done
convert NVFP4 pruned.gguf --prune-layers 0 --verify in.gguf
is "$(scales pruned.gguf)" 'blk.0.attn_q.scale F32 1 blk.0.ffn_down_exps.scale F32 3' 'they follow a layer that is renumbered'

for type in NVFP4 Q8_0 NVFP4; do
    run gguf-convert -q -t "$type" -o one.gguf in.gguf
    succeeded "an earlier output is replaced by $type, with or without them"
done
for pass in made replaced; do
    run gguf-convert -q -t NVFP4 --split-max-tensors 3 -o parts.gguf in.gguf
    succeeded "shards with them are $pass"
done
run gguf-convert -q -t NVFP4 -o pruned.gguf in.gguf
refused 'is another model' 'but another model is not'

skeleton llama '' '' | sed 's/ $//' | model plain.gguf
convert NVFP4 whole.gguf --pure plain.gguf
run gguf-convert -q --types nvfp4 --target-size "$(($(wc -c <whole.gguf) - 32))" -o sized.gguf plain.gguf
refused 'too small' 'a size target counts them'
skeleton qwen2 '' '' | sed 's/ $//' | model other.gguf
convert NVFP4 out.gguf other.gguf
is "$status $(scales out.gguf)" '0 ' 'an architecture that would ignore them gets none'

done_testing
