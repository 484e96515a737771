#!/bin/sh
# Several outputs of one run, and the files that describe them.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

{ tiny-llama 2 | grep -v general.name && echo 'kv general.name str ../My|Model'; } | model in.gguf
tiny-llama 2 | imatrix_skeleton | model imatrix.gguf
presets=Q8_0,Q5_K_M,Q4_K_M,Q4_K_S,IQ4_XS,Q2_K,BF16,COPY
mkdir single
for preset in $(echo "$presets" | tr , ' '); do
    convert "$preset" "single/$preset.gguf" --device cpu --imatrix imatrix.gguf in.gguf
done

for device in cpu cuda; do
    if [ "$device" = cuda ] && ! has_gpu; then
        skip 'no GPU'
        continue
    fi
    mkdir "$device"
    run gguf-convert -q --device "$device" --imatrix imatrix.gguf -t "$presets" -o "$device/{type}.gguf" in.gguf
    for file in single/*; do
        same_file "$device/${file#*/}" "$file" "$device: ${file#*/} equals a single run's"
    done
done

mkdir named
run gguf-convert -q -t q8_0 -t F16 -o 'named/{name}-{TYPE}.gguf' in.gguf
like "$(echo named/*)" '^named/[^./|][^/|]*Model-F16.gguf named/[^/|]*Model-Q8_0.gguf$' \
    'a name from the file stays in the folder, and is not hidden'
run gguf-convert -t Q8_0,F16 -o one.gguf in.gguf
refused '\{type\}' 'several types need {type}'
run gguf-convert -t Q8_0,q8_0 -o '{type}.gguf' in.gguf
refused 'Q8_0' 'a type cannot be asked for twice'
run gguf-convert -t Q8_0 -o '{size}.gguf' in.gguf
refused '\{size\}' 'an unknown field is named'

mkdir failed
with_faults bad-read gguf-convert -t Q8_0,F16 -o 'failed/{type}.gguf' in.gguf
is "$status $(ls -A failed)" '2 ' 'a failed run leaves no output'

describe() {
    run gguf-convert -q --imatrix imatrix.gguf -t Q4_K_M,Q8_0 -o 'up/a b-{type}.gguf' --split-max-tensors 12 in.gguf \
        --manifest up/manifest.json --checksums up/SHA256SUMS --card up/card.md "$@"
}
mkdir up
describe --verify
succeeded 'several sets of shards are verified'
is "$(cd up && sha256sum -c SHA256SUMS | grep -c 'OK$')" 4 'sha256sum accepts the checksums'
is "$(jq -r '.outputs[].files[] | "\(.sha256)  \(.path)"' up/manifest.json)" "$(cat up/SHA256SUMS)" \
    'the manifest has the same'
is "$(jq '[.outputs[].files[].bytes] | add' up/manifest.json)" "$(cat up/*.gguf | wc -c)" 'and the sizes'
is "$(jq -r '.inputs[] | "\(.sha256)  \(.name)"' up/manifest.json)" "$(sha256sum in.gguf imatrix.gguf)" \
    'and the hashes of the inputs'
run gguf-convert -q --json --imatrix imatrix.gguf -t Q8_0 -o alone.gguf in.gguf
errors='[.tensors[] | [.name, .type, ((.relative_rmse // 0) * 1e4 | round)]]'
is "$(jq -c ".outputs[1] | $errors" up/manifest.json)" "$(json ".outputs[0] | $errors")" \
    "and each tensor's type and error, as a single run reports them"
like "$(cat up/card.md)" '^\| \[a b-Q8_0-00001-of-00002.gguf\]\(a%20b-Q8_0-00001[^)]*\), \[2\]\(a%20b-Q8_0-00002[^)]*\) \| Q8_0 \|' \
    'the card links to every shard'
jq .outputs up/manifest.json >first.json
describe --resume
jq .outputs up/manifest.json >second.json
same_file first.json second.json 'files that are kept are described as before'

for option in manifest checksums card; do
    run gguf-convert -t Q8_0 -o x.gguf "--$option" in.gguf in.gguf
    refused 'in.gguf' "--$option does not replace the input"
    run gguf-convert -t Q8_0 -o x.gguf "--$option" ./x.gguf in.gguf
    refused 'x.gguf' "--$option does not replace the output"
    run gguf-convert -t Q8_0 -o x.gguf "--$option" nowhere/file in.gguf
    is "$status $(echo x.gguf*)" '2 x.gguf*' "--$option in a missing folder is refused before the work"
done

done_testing
