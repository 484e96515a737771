#!/bin/sh
# llama-quantize's form of the command line: INPUT... [OUTPUT] TYPE [THREADS].
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

mkdir folder
tiny-llama | model folder/in.gguf

while IFS='|' read -r arguments wanted; do
    # shellcheck disable=SC2086 # split into arguments
    plan folder/in.gguf $arguments
    is "$(json '.outputs[0] | "\(.path) \(.type)"')" "$wanted" "'$arguments' means $wanted"
done <<END
out.gguf q4_k_m|out.gguf Q4_K_M
out.gguf Q4_K 8|out.gguf Q4_K_M
out.gguf q8_0 -1|out.gguf Q8_0
out.gguf 18|out.gguf Q6_K
out.gguf --pure 7 2|out.gguf Q8_0
7b.gguf q4_0|7b.gguf Q4_0
-o out.gguf copy|out.gguf COPY
q5_k_m|folder/ggml-model-Q5_K_M.gguf Q5_K_M
q5_k 4|folder/ggml-model-Q5_K.gguf Q5_K_M
15|folder/ggml-model-Q4_K.gguf Q4_K_M
7 2|folder/ggml-model-Q8_0.gguf Q8_0
END

while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    plan folder/in.gguf $arguments
    refused "$message" "'$arguments' is refused: $message"
done <<END
out.gguf|name the type
out.gguf q4_k_x|'q4_k_x' is not a preset
out.gguf q4_k_x 4|'q4_k_x' is not a preset
out.gguf mxfp4|--tensor-type .=MXFP4
out.gguf iq7_k|'iq7_k' is not a preset
folder/in.gguf q4_0|the same file as an input
END

# shellcheck disable=SC2016 # Perl's variable
craft s-00001-of-00003.gguf 'shard(0, 3); for (2, 3) { next_file("s-0000$_-of-00003.gguf"); shard($_ - 1, 3) }'
before=$(cat s-*.gguf | cksum)
run gguf-convert -q s-*.gguf f16
is "$(read-output tensors ggml-model-F16.gguf | wc -l)" 3 'a glob of shards is one model'
run gguf-convert -q s-*.gguf ggml-model-F16.gguf f32
succeeded 'an output after the glob may exist already'
run gguf-convert -q s-00001-of-00003.gguf s-00003-of-00003.gguf f16
run gguf-convert -q --keep-split s-*.gguf s.gguf f16
refused 'the same file as an input' "--keep-split does not take the input's names"
is "$(cat s-*.gguf | cksum)" "$before" 'no shard is written to'

run gguf-convert -q --keep-split s-*.gguf t.gguf f16
is "$(read-output tensors t-00002-of-00003.gguf)" 't1 F32 8' '--keep-split leaves each tensor in its shard'
is "$(read-output keys t-00003-of-00003.gguf | xargs)" \
    'split.no 2 0200 split.count 2 0300 split.tensors.count 5 03000000' 'later shards have only the split keys'
run gguf-convert -q t-00001-of-00003.gguf joined.gguf f16
same_file joined.gguf ggml-model-F16.gguf 'and the shards join to the same model'

truncate -s -8 s-00003-of-00003.gguf
run gguf-convert -q s-*.gguf f16
refused 's-00003-of-00003.gguf: .*truncated' 'a damaged last shard is not taken for the output'

done_testing
