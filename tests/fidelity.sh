#!/bin/sh
# What a conversion keeps exactly, and what it changes so that llama.cpp loads the output.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

own_keys() { read-output keys "$1" | grep -Ev '^general\.(file_type|quantization_version) '; }

for name in all-value-types nested-arrays empty-strings empty-arrays non-utf8 control-chars long-string \
    align-4096; do
    convert bf16 out.gguf "$corpus/ok/$name.gguf"
    own_keys "$corpus/ok/$name.gguf" >before
    own_keys out.gguf >after
    same_file before after "$name: keys keep their order, types and bytes"
done
like "$(read-output keys out.gguf)" '^general.file_type 4 20000000$' 'general.file_type names the new type'

convert f16 base.gguf "$corpus/ok/base.gguf"
for name in v1 v2 big-endian; do
    convert f16 out.gguf "$corpus/ok/$name.gguf"
    same_file out.gguf base.gguf "$name gives the same file as version 3, little-endian"
done
convert f16 out.gguf "$corpus/ok/align-8.gguf"
like "$(read-output keys out.gguf)" '^general.alignment 4 20000000$' 'an alignment of 8 is raised to 32'

long=$(printf '%0127d' 0)
cat >odd <<END
tensor $long Q4_0 32,2
tensor blk.0.attn_norm.weight Q8_0 32
tensor blk.0.ffn_gate_inp.weight Q4_K 256,2
tensor eight.weight IQ4_KS 256,1,2,1,2,1,2,1
tensor five.bias Q5_1 32,2,1,2,3
tensor ones.weight F32 1,4,32
tensor trailing.weight Q6_K 256,2,1,1
END
model odd.gguf <odd
convert f16 out.gguf odd.gguf
is "$(read-output tensors out.gguf)" "$(awk '{ print $2, "F16", $4 }' odd)" \
    'names and ranks are kept, and no quantized tensor is left, whatever its name or rank'
is "$stderr" '' 'a file that is not for llama.cpp draws no warning'
echo 'kv general.architecture str llama' | cat - odd | model odd.gguf
convert f16 out.gguf odd.gguf
like "$stderr" 'warning: .*longer than 63 bytes' 'a name too long for llama.cpp draws a warning'
like "$stderr" 'warning: .*more than 4 dimensions' 'so does a rank too high for it'

model plain.gguf <<END
tensor a.weight I8 33,3
tensor b.weight I16 33,3
tensor c.weight I32 33,3
tensor d.weight I64 70001,2
tensor output_norm.weight F32 64
END
convert f16 out.gguf plain.gguf
read-output digests plain.gguf >before
read-output digests out.gguf >after
same_file before after 'integer tensors and float norms are copied'

craft id43.gguf 'start(1, 0); tensor("t", 43, 0, 32); pad(); zeros(32)'
convert f16 out.gguf id43.gguf
refused 'tensor t: unknown type id 43' 'the provisional id 43 is unknown'

# In ik_llama.cpp a block of id 15 has 296 bytes; in ggml, 292.
craft ik.gguf 'start(2, 0); tensor("a", 15, 0, 256, 16); tensor("b", 0, 16 * 296, 8); pad(); zeros(16 * 296 + 32)'
convert f16 out.gguf ik.gguf
refused 'tensor a: .*type id 15 means another layout' 'a contested id with larger blocks is refused'
craft ik.gguf 'start(2, 0); tensor("b", 0, 0, 8); tensor("a", 15, 32, 256, 16); pad(); zeros(32 + 16 * 296)'
convert f16 out.gguf ik.gguf
refused 'tensor a: .*type id 15 means another layout' "also in the file's last tensor"
craft fork.gguf 'start(2, 0); tensor("a", 42, 0, 128, 32); tensor("b", 0, 32 * 34, 8); pad(); zeros(2048)'
convert f16 out.gguf fork.gguf
refused 'tensor a: .*another layout' 'a contested id with smaller blocks is refused'
craft tail.gguf 'start(2, 0); tensor("a", 15, 0, 256, 16); tensor("b", 15, 16 * 292, 256, 16); pad();
    zeros(32 * 292 + 777)'
convert f16 out.gguf tail.gguf
succeeded "stray bytes are harmless once another tensor has shown the id's layout"

craft big.gguf 'put("a4 N Q> Q> Q>/a N Q> N Q>", "GGUF", 3, 1, 0, "t", 1, 256, 139, 0); pad(); zeros(160)'
convert f16 out.gguf big.gguf
refused 'IQ4_K has no agreed big-endian layout' 'a big-endian type with no agreed layout is refused'

done_testing
