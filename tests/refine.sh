#!/bin/sh
# gguf-convert --refine brings a model's outputs nearer than compensation alone, on text that it has not seen.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

perl -e 'print pack "f*", (1) x 256' >ones
unit_norms() { sed 's/_norm.weight F32 256$/& ones/'; }
tiny-llama 2 | unit_norms | model dense.gguf
tiny-llama 1 | unit_norms | grep -v ' output.weight' | model tied.gguf
tiny-llama 1 4 | unit_norms | model experts.gguf
words 300 1 >text.txt
words 100 2 >unseen.txt
refine() { run gguf-convert -q --threads 1 --refine text.txt --refine-tokens 2k "$@"; }
rounding() { gguf-info --json "$1" | jq -r '[.metadata[] | select(.key == "quantize.rounding").value][0]'; }

for name in dense tied experts; do
    calibrate --tokens 2k --text text.txt -o $name.cal $name.gguf
    gguf-convert -q --imatrix $name.cal --no-compensate -t Q2_K -o $name-nearest.gguf $name.gguf >/dev/null
    gguf-convert -q --imatrix $name.cal -t Q2_K -o $name-compensated.gguf $name.gguf >/dev/null
    refine --verify --imatrix $name.cal -t Q2_K -o $name-refined.gguf $name.gguf
    succeeded "$name: a refined file is written, and passes"
    score --json --tokens 512 --text unseen.txt $name.gguf $name-nearest.gguf $name-compensated.gguf $name-refined.gguf
    # shellcheck disable=SC2046 # three numbers
    set -- $(json '.files[].kl_mean')
    holds "$2 < 0.95 * $1" 'compensation lowers the divergence'
    holds "$3 < 0.9 * $2" 'and refining lowers it further'
done

run gguf-convert -q --threads 1 --imatrix tied.cal --refine ./unseen.txt --refine-tokens 512 -t Q2_K -o seen.gguf tied.gguf
score --json --tokens 64 --text unseen.txt tied.gguf seen.gguf tied-refined.gguf
is "$(json '[.files[].calibrated_on_text]')" '[true,false]' "a score on the text of --refine is marked, though it is not the calibration's"

gguf-convert -q --imatrix dense.cal -t NVFP4 -o scaled-compensated.gguf dense.gguf >/dev/null
refine --verify --imatrix dense.cal -t NVFP4 -o scaled-refined.gguf dense.gguf
succeeded 'NVFP4 is refined under its tensor scales'
score --json --tokens 512 --text unseen.txt dense.gguf scaled-compensated.gguf scaled-refined.gguf
holds "$(json '.files[1].kl_mean') < $(json '.files[0].kl_mean')" 'which lowers its divergence too'

is "$(rounding dense-refined.gguf)" refined 'the file says how it was rounded'
verify dense.gguf dense-refined.gguf
succeeded 'gguf-verify passes it'
damage dense-refined.gguf bad.gguf blk.1.ffn_up.weight 'put(9 * $row, get(3 * $row, $block))'
verify dense.gguf bad.gguf
failed 'tensor blk.1.ffn_up.weight: row 9: ' 'and finds one wrong block'

gzip -k tied.gguf
refine --imatrix tied.cal -t Q2_K,Q8_0,F16 -o 'many-{type}.gguf' --manifest manifest.json tied.gguf.gz
same_file many-Q2_K.gguf tied-refined.gguf 'a compressed model, and other outputs beside it, change nothing'
is "$(rounding many-Q8_0.gguf) $(rounding many-F16.gguf)" 'refined null' 'each output that is quantized is refined'
is "$(jq -c '[.outputs[].repeatable]' manifest.json)" '[false,false,true]' 'and the manifest says that its bytes may not repeat'

set -- --resume --json --imatrix tied.cal -t Q2_K -o resumed.gguf tied.gguf
refine "$@"
refine "$@"
is "$(json '[.outputs[].kept]')" '[true]' '--resume keeps a refined file'
echo more >>text.txt
refine "$@"
is "$(json '[.outputs[].kept]')" '[false]' 'unless the text has changed'

mkdir temporary
refine --temp-dir temporary -t IQ2_XS -o alone.gguf tied.gguf
is "$status $(rounding alone.gguf) $(ls -A temporary)" '0 refined ' 'without --imatrix, the text calibrates too'

printf '%s\n' 'kv general.architecture str llama' 'kv general.type str adapter' 'kv adapter.type str lora' \
    'kv adapter.lora.alpha f32 8' 'tensor blk.0.attn_v.weight.lora_a F32 256,8' \
    'tensor blk.0.attn_v.weight.lora_b F32 8,64' | model lora.gguf
gguf-convert -q --merge-lora lora.gguf:50 -t COPY -o merged.gguf tied.gguf >/dev/null
refine -t Q2_K -o indirect.gguf merged.gguf
refine --merge-lora lora.gguf:50 -t Q2_K -o direct.gguf tied.gguf
same_file direct.gguf indirect.gguf 'with --merge-lora, the merged model is calibrated and run'

echo 'A few words.' >short.txt
run gguf-convert -q --verify --refine short.txt --imatrix tied.cal -t Q2_K -o short.gguf tied.gguf
run gguf-verify -q --exact --ignore-key quantize.rounding tied-compensated.gguf short.gguf
succeeded 'with too little text to correct anything, the weights are the compensated ones'

cp tied.gguf model-BF16.gguf
cp short.txt prose.txt
sed -n '/^.Bd -literal/,/^.Ed/{ /^\./d; s/\\e/\\/; p; }' "$srcdir/man/gguf-rounding.7" >example.sh
run sh -e example.sh
is "$status $(rounding good.gguf) $(rounding better.gguf)" '0 compensated refined' "gguf-rounding(7)'s example works"

set -- --imatrix tied.cal -t Q2_K -o out.gguf
run gguf-convert --refine missing.txt "$@" tied.gguf
refused 'missing.txt: No such file' 'a missing text is refused'
run gguf-convert --refine dense.gguf "$@" tied.gguf
refused '^gguf-convert: dense.gguf: ' 'so is a model in its place'
refine --imatrix tied.cal -t Q2_K --force -o text.txt tied.gguf
refused 'the same file as an input' 'and the text as the output'
run gguf-convert --refine-tokens 1k "$@" tied.gguf
refused 'need --refine' 'its options need it'
run gguf-convert --refine text.txt --refine-tokens 65k "$@" tied.gguf
refused 'from 512 to 64k' 'and have a limit'
refine --split-max-tensors 5 --only-shard 1 "$@" tied.gguf
refused 'takes no --only-shard' 'shards cannot be refined apart'
tiny_encoder bert | model bert.gguf
refine --imatrix tied.cal -t Q8_0 -o out.gguf bert.gguf
refused 'bert.gguf: cannot be refined' 'nor can an encoder be refined'
tiny-llama 1 | grep -v ffn_norm | model broken.gguf
refine "$@" broken.gguf
refused 'llama.cpp cannot load it.*ffn_norm' "llama.cpp's own refusal is passed on"
is "$(echo out*)" 'out*' 'none of these leaves an output'

done_testing
