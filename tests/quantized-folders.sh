#!/bin/sh
# Quantized folders: known answers, exact types, and what is refused.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

for scheme in fp8 int4 nvfp4 gptq gptq-shuffled awq; do
    SCHEME=$scheme make-folder "$scheme" llama 1 256 || bail_out 'make-folder failed'
done
SCHEME=nvfp4 make-folder experts 3 1 512 320 3 || bail_out 'make-folder failed'

up=model.layers.0.mlp.up_proj
start() { rm -rf m && cp -r "$1" m; }
try() { convert "${1-COPY}" out.gguf --device cpu m; }
tensors() { gguf-info --json "$1" | jq -r '.tensors[] | "\(.name) \(.type) \(.shape | join(","))"'; }
type_of() { tensors out.gguf | awk -v name="blk.0.$1.weight" '$1 == name { print $2 }'; }

# configured FOLDER FILTER [TYPE]: jq edits its quantization_config.
configured() {
    start "$1"
    jq ".quantization_config |= ($2)" "$1/config.json" >m/config.json || bail_out "jq $2 failed"
    try "${3-COPY}"
}

# edit SUFFIX CODE: Perl changes a part of the matrix $up, whose bytes are $_ and whose entry in the table is $entry.
edit() {
    perl -MJSON::PP -e 'my ($name, $code) = @ARGV;
        open my $file, "+<:raw", "m/model.safetensors" or die "$!\n";
        my ($text, $data) = unpack "Q</a a*", do { local $/; <$file> };
        our $table = decode_json $text;
        our $entry = $table->{$name} or die "no $name\n";
        my ($start, $end) = @{$entry->{data_offsets}};
        eval $code, $@ and die $@ for substr $data, $start, $end - $start;
        seek $file, 0, 0;
        print $file pack("Q</a*", encode_json $table), $data;
        truncate $file, tell $file' "$up.$1" "$2" || bail_out "editing $1 failed"
}

fill() { edit "$1" "\$_ = substr pack('H*', '$2') x length, 0, length"; }

# weights PLACE...: of that matrix, as F32.
weights() {
    try F32
    read-output data out.gguf blk.0.ffn_up.weight | perl -e 'local $/; print "@{[(unpack q(f<*), <STDIN>)[@ARGV]]}"' "$@"
}

start fp8 && fill weight 38c0017e && fill weight_scale_inv 000000400000803f00008040
is "$(weights 0 1 2 3 128 32768)" '2 -4 0.00390625 896 1 4' 'FP8 is multiplied by the scale of its block'
start int4 && fill weight_packed 80f9 && fill weight_scale 003f0040
is "$(weights 0 1 2 3 128)" '-4 0 0.5 3.5 -16' "compressed-tensors' INT4 starts at the low bits, and is 8 too high"
start nvfp4 && fill weight_packed 21f7 && fill weight_scale 3840b8 && fill weight_global_scale 00008040
is "$(weights 0 1 2 3 16 32)" '0.125 0.25 1.5 -1.5 0.25 -0.125' 'its NVFP4 is divided by the global scale'
start gptq && fill qweight 80f9000099999999 && fill scales 0038
is "$(weights 0 1 2 3 256)" '-4 0 0.5 3.5 0.5' "GPTQ's words run along a row, and its zero points are 1 too low"
start awq && fill qweight 10325476 && fill qzeros 11111111 && fill scales 003c
is "$(weights 0 256 512 768)" '-1 3 0 4' "AWQ's words have the even rows first"
configured gptq '.checkpoint_format = "gptq_v2" | .sym = false' && fill qweight 99 && fill scales 003c
is "$(weights 0)" 2 "the zero points of GPTQ's second format are as they are stored"
configured gptq '.sym = false' && fill qweight 99 && fill scales 003c && fill qzeros 6f777777
is "$(weights 0 256 512)" '9 1 1' 'in the first, a 0 has borrowed from the next'

while read -r folder type; do
    start "$folder" && try
    is "$(type_of attn_q) $(type_of ffn_down)" "$type $type" "$folder is copied as $type"
    mv out.gguf copy.gguf
    verify --exact --device cpu m copy.gguf
    succeeded "$folder: the copy is exact"
    convert Q4_K_M wanted.gguf --device cpu copy.gguf
    convert Q4_K_M out.gguf --device cpu --threads 3 --verify m
    same_file out.gguf wanted.gguf "$folder: quantizing the folder gives what quantizing the copy does"
done <<'END'
fp8 F32
int4 Q4_0
nvfp4 NVFP4
gptq Q4_0
gptq-shuffled F32
awq Q8_0
END

# Shuffled groups are decoded several rows at a time. This takes each weight by itself, in a matrix of several chunks.
SCHEME=gptq-shuffled make-folder wide llama 1 768 || bail_out 'make-folder failed'
configured wide '.checkpoint_format = "gptq_v2" | .sym = false' && fill qzeros 0123456789abcdef5a && try F32
read-output data out.gguf blk.0.ffn_up.weight >got
perl -MJSON::PP -0777 -ne 'BEGIN { $stem = shift }
    my ($text, $data) = unpack "Q</a a*";
    my ($codes, $zeros, $scales, $groups) = map { my ($start, $end) = @{decode_json($text)->{"$stem.$_"}{data_offsets}};
        substr $data, $start, $end - $start } qw(qweight qzeros scales g_idx);
    my @scales = map { (1024 + $_ % 1024) * 2**(($_ >> 10) - 25) } unpack "v*", $scales;
    my @groups = unpack "V*", $groups;
    my $rows = 2 * length($codes) / @groups;
    for my $row (0 .. $rows - 1) {
        print pack "f<*", map { my $at = $groups[$_] * $rows + $row;
            (vec($codes, (($_ >> 3) * $rows + $row) * 8 + $_ % 8, 4) - vec $zeros, $at, 4) * $scales[$at] } 0 .. $#groups;
    }' "$up" m/model.safetensors >wanted
same_file got wanted 'with desc_act, each column has the scale and the zero point of its own group'

make-adapter peft int4 4
for folder in fp8 int4 gptq-shuffled awq; do
    convert F32 plain.gguf "$folder"
    convert F32 wanted.gguf --merge-lora peft plain.gguf
    convert F32 out.gguf --verify --merge-lora peft "$folder"
    verify --exact --device cpu wanted.gguf out.gguf
    succeeded "$folder: an adapter is merged as into the decoded weights"
done
verify --exact --device cpu plain.gguf out.gguf
failed blk.0.ffn_down 'which it changes'
convert F32 out.gguf --merge-lora peft nvfp4
refused 'NVFP4 with a scale of its own' 'but not into NVFP4, whose scale would multiply it'

start int4 && convert Q4_0 asked.gguf --output-tensor-type bf16 --token-embedding-type bf16 m
try
verify --exact --device cpu asked.gguf out.gguf
succeeded 'asking for Q4_0 loses nothing'
start gptq && try F32
mv out.gguf blocks.gguf
configured gptq '.desc_act = true' F32
verify --exact --device cpu blocks.gguf out.gguf
succeeded 'blocks decode to what floats do'
start experts && try
like "$(tensors out.gguf)" 'ffn_down_exps.scale F32 3$' 'each expert keeps its scale'
start nvfp4
jq '.architectures = ["Qwen2ForCausalLM"]' nvfp4/config.json >m/config.json
run gguf-convert --device cpu -t COPY -o unscaled.gguf m
like "$stderr" "qwen2 would not apply the tensor scale.*7 such" 'a note says where NVFP4 cannot be kept'
unlike "$(tensors unscaled.gguf)" 'scale|NVFP4' 'and there its scales are folded in'

start gptq && try
mv out.gguf wanted.gguf
configured gptq null
jq '.quantization_config | del(.quant_method)' gptq/config.json >m/quantize_config.json && try
same_file out.gguf wanted.gguf 'the settings may be in quantize_config.json'
configured awq '.version = "GEMM" | .quant_method = "AWQ"'
succeeded 'and in capitals'

while IFS=';' read -r folder filter message; do
    configured "$folder" "$filter"
    refused "$message" "$folder with $filter is refused"
done <<'END'
fp8;.weight_block_size = [64, 64];weight_scale_inv: its type or shape suits no scheme
fp8;null;weight_scale_inv: has no place
fp8;.quant_method = "quark";quantized with quark
int4;.transform_config.config_groups.u.apply = [{location: "input"}];rotated activations
int4;.more = [range(1, 10) | {group_size: .}];sizes of groups exceed the limit of 8
gptq;.checkpoint_format = "marlin";gptq as marlin
gptq;.checkpoint_format = "gptq_v2";qzeros: is not symmetric.*checkpoint_format
gptq;.quant_method = "awq";qweight: its type or shape suits no scheme
gptq-shuffled;.desc_act = false;g_idx: is out of order.*desc_act
awq;.version = "gemv";awq as gemv
END

while IFS=';' read -r folder part code message; do
    start "$folder" && edit "$part" "$code" && try
    refused "$message" "$folder: $code on $part is refused"
done <<'END'
fp8;weight_scale_inv;$table->{other} = delete $table->{$name};up_proj.weight: is quantized, but has no ._scale_inv
fp8;weight_scale_inv;$entry->{dtype} = "I32";weight_scale_inv: its type or shape
fp8;weight;substr $_, 300, 1, "\x7f";ffn_up.weight: row 1, column 44: .*NaN
int4;weight_shape;$_ = pack "q<2", 896, 200;weight_packed: its type or shape
int4;weight_shape;$_ = pack "q<2", 896, -1;weight_packed: its type or shape
int4;weight_scale;substr $_, -2, 2, "\xc0\x7f";weight_scale: has a scale that is huge or not finite
nvfp4;weight_scale;substr $_, -1, 1, "\x7f";weight_scale: has a scale that is huge or not finite
nvfp4;weight_global_scale;$_ = "\0" x 4;ffn_up.scale: .*not finite
nvfp4;weight_global_scale;$table->{"$name.x"} = delete $table->{$name};has no ._global_scale
gptq-shuffled;g_idx;substr $_, 0, 4, pack "l<", 2;g_idx: names a group that has no scale
gptq;qzeros;$entry->{shape} = [4, 56];qzeros: its type or shape
awq;scales;$entry->{shape} = [1792];scales: its type or shape
END

done_testing
