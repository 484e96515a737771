#!/bin/sh
# gguf-calibrate measures what llama-imatrix does, and more; and its files merge.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

tiny-llama 2 | lively | model dense.gguf
tiny-llama 1 | lively | grep -v ' output.weight' | model tied.gguf
tiny-llama 1 8 | lively | model experts.gguf
words 200 1 >a.txt
words 200 2 >b.txt

# theirs MODEL TEXT OUTPUT [OPTION]...
theirs() {
    their_model=$1 their_text=$2 their_output=$3
    shift 3
    llama-imatrix -m "$their_model" -f "$their_text" -o "$their_output" -c 64 -b 512 -t 1 -dev none --no-ppl \
        --process-output "$@" >log 2>&1 || bail_out "llama-imatrix failed: $(tail -n 1 log)"
}

calibrate --json --text a.txt -o a.gguf dense.gguf
is "$(json '.imatrix | [.version, .datasets, .entries, .correlated_entries, .rank, .has_output, .unreached]')" \
    '[1,["a.txt"],15,15,32,true,[]]' 'every matrix has importances and correlations, the output too'
like "$stderr" "warning: $(json .imatrix.tokens) tokens are too few .* needs 2048" 'too little text is warned of, with the amount'
is "$(gguf-info --json a.gguf | jq '[.tensors[].name | select(endswith("in_corr"))] | length')" 9 \
    'matrices with one input share a summary'
theirs dense.gguf a.txt theirs-a.gguf
agree a.gguf theirs-a.gguf 1e-4 -1 "the importances are llama-imatrix's"
calibrate --text a.txt -o again.gguf dense.gguf
same_file a.gguf again.gguf 'a second run gives the same bytes'
calibrate --text a.txt -o new/folder/a.gguf dense.gguf
same_file a.gguf new/folder/a.gguf 'missing folders are created'
calibrate --text a.txt -o new/other/a.gguf absent.gguf
is "$status $(ls new)" '2 folder' 'and are removed if the job fails'
calibrate --json --rank 0 --text a.txt -o plain.gguf dense.gguf
is "$(json .imatrix.correlated_entries)" 0 '--rank 0 leaves the correlations out'
agree plain.gguf theirs-a.gguf 1e-4 -1 'and keeps the importances'

run llama-quantize --imatrix a.gguf dense.gguf theirs.gguf IQ2_XS 1
succeeded 'llama-quantize takes the file'
run gguf-convert -q --json --imatrix a.gguf -t Q4_K_M -o ours.gguf dense.gguf
is "$(json '[.outputs[0].tensors[] | select(.imatrix)] | length')" 15 'and so does gguf-convert'

calibrate --text a.txt -o tied-calibration.gguf tied.gguf
run gguf-convert -q --json --imatrix tied-calibration.gguf -t Q4_K_M -o tied-ours.gguf tied.gguf
is "$(json '.outputs[0].tensors[] | select(.name == "token_embd.weight").imatrix')" true 'tied embeddings are covered'
run llama-quantize --imatrix tied-calibration.gguf tied.gguf theirs.gguf Q4_K_M 1
succeeded 'and llama-quantize takes that too'

calibrate --text a.txt -o experts-a.gguf experts.gguf
theirs experts.gguf a.txt theirs-experts.gguf
agree experts-a.gguf theirs-experts.gguf 1e-4 -1 "each expert's importances and count are llama-imatrix's"
is "$(gguf-info --json experts-a.gguf | jq -c '[.tensors[] | select(.name | test("ffn.*in_corr")) | [.name, .shape]]')" \
    '[["blk.0.ffn_down_exps.weight.in_corr",[256,32,8]],["blk.0.ffn_gate_inp.weight.in_corr",[256,32]]]' \
    "experts share the router's correlations, and have their own for the down projection"

# Two experts a token, and eight tokens, cannot reach 32 experts.
tiny-llama 1 32 | sed 's/F16 256,256,32/Q8_0 256,256,32/' | lively | model many.gguf
calibrate --json --context 8 --tokens 8 --text a.txt -o many-a.gguf many.gguf
is "$(json '.imatrix | [.experts, .experts - .experts_reached == ([.unreached[].experts[]] | length), .unreached[0].name]')" \
    '[96,true,"blk.0.ffn_down_exps.weight"]' 'experts that no token reached are named'
like "$stderr" 'warning: the text never reached' 'and warned of'
run gguf-convert -q --imatrix many-a.gguf --allow-requantize -t Q4_0 -o many-ours.gguf many.gguf
succeeded 'and the file still serves'

for kind in bert:6 t5:17; do
    tiny_encoder "${kind%:*}" | lively | model encoder.gguf
    calibrate -f --json --tokens 128 --text a.txt -o encoder-a.gguf encoder.gguf
    is "$(json '.imatrix | [.entries, .unreached]')" "[${kind#*:},[]]" "all the matrices of ${kind%:*} are covered"
done

# Merging. At full rank nothing is lost, so the parts must add up to the whole.
for name in tied experts; do
    for text in a b; do calibrate --rank 256 --text $text.txt -o $name-full-$text.gguf $name.gguf; done
    calibrate --rank 256 --text a.txt b.txt -o $name-both.gguf $name.gguf
    run gguf-calibrate --json --merge -o $name-merged.gguf $name-full-a.gguf $name-full-b.gguf
    agree $name-merged.gguf $name-both.gguf 1e-3 0.005 "$name: two files merge into that of both texts"
done
is "$(json .imatrix.datasets)" '["a.txt","b.txt"]' 'and name both'
# shellcheck disable=SC2046 # three numbers
set -- $(compare-calibrations tied-full-a.gguf tied-both.gguf)
holds "$1 > 0.01 && $3 > 0.05" 'while one of them alone is far from it'

theirs experts.gguf b.txt theirs-b.gguf
run gguf-calibrate --merge -o mixed.gguf experts-full-a.gguf theirs-b.gguf
run gguf-calibrate --merge --rank 0 -o experts-plain.gguf experts-both.gguf
agree mixed.gguf experts-plain.gguf 1e-3 -1 "llama-imatrix's file merges in"
holds "$(compare-calibrations mixed.gguf experts-full-a.gguf | cut -d' ' -f3) < 0.001" 'and leaves the correlations as they were'

run gguf-convert -q --imatrix experts-full-a.gguf --imatrix theirs-b.gguf -t Q2_K,Q4_0 -o 'two-{type}.gguf' --manifest two.json experts.gguf
is "$(jq -c '[.inputs[] | select(.role == "imatrix")] | length' two.json)" 2 'gguf-convert takes --imatrix twice'
convert q2_k one.gguf --imatrix mixed.gguf experts.gguf
convert q2_k first.gguf --imatrix experts-full-a.gguf experts.gguf
distance() { gguf-verify -q --json "$1" two-Q2_K.gguf | jq '[.tensors[].errors.relative_rmse // 0] | add'; }
holds "$(distance one.gguf) < $(distance first.gguf) / 10" 'and quantizes as with their merger'
run gguf-convert -q --force --imatrix experts-a.gguf --imatrix theirs-b.gguf -t Q4_0 -o theirs-b.gguf experts.gguf
refused 'the same file as an input' 'and replaces neither'

run gguf-info theirs-b.gguf
like "$stdout" '^experts +24 of 24 matrices reached' "gguf-info gives the coverage of llama-imatrix's file"
run gguf-info many-a.gguf
like "$stdout" '^never reached +blk.0.ffn_down_exps.weight: experts [0-9]+, ' 'and what ours never reached'

# The legacy format counts chunks, here of 512 tokens.
theirs dense.gguf b.txt old.dat -c 512 --output-format dat
calibrate --context 512 --rank 0 --text a.txt -o long-a.gguf dense.gguf
calibrate --context 512 --rank 0 --text a.txt --text b.txt -o long-both.gguf dense.gguf
run gguf-calibrate --merge -o with-old.gguf long-a.gguf old.dat
agree with-old.gguf long-both.gguf 1e-3 -1 'and so does a legacy one'

run gguf-calibrate --merge -o once.gguf a.gguf ./a.gguf
agree once.gguf a.gguf 1e-6 0.001 'a file that is named twice counts once'
tiny-llama 1 | imatrix_skeleton | sed 's/F32 256,/F32 128,/' | model narrow.gguf
run gguf-calibrate --merge -o new.gguf a.gguf narrow.gguf
refused 'narrow.gguf: tensor .* another shape than in a.gguf' "another model's file is not merged"
damage a.gguf damaged.gguf output.weight.in_corr 'put(0, "\xff\x7f")'
run gguf-calibrate --merge -o new.gguf damaged.gguf plain.gguf
refused 'damaged.gguf: tensor output.weight: its correlations are out of range' 'nor is a damaged one'
gguf-convert -q -t COPY --override-kv ggufkit.calibration.version=int:2 -o later.gguf a.gguf >/dev/null
run gguf-calibrate --merge -o new.gguf later.gguf plain.gguf
refused 'later.gguf: is a calibration file of version 2' 'or one of a later version'
is "$(echo new.gguf*)" 'new.gguf*' 'and none of those leaves a file'

done_testing
