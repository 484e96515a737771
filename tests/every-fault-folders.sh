#!/bin/sh
# As every-fault.sh, for Hugging Face folders in and out, and with a full disk and a kill too. Folders take thousands
# of allocations, so a sample of them fails. MOST_RUNS=0 fails them all.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/sweep.sh
. "$srcdir/tests/support/sweep.sh"

export MOST_RUNS="${MOST_RUNS:-60}"
set -- gguf-convert -q --force --device cpu --threads 2 --effort fast

make-folder experts 2 1 128 260 2 || bail_out 'make-folder failed'
printf '%s\n' --- 'license: mit' 'base_model: [maker/base]' --- >experts/README.md
echo '{"chat_template": "{{ messages }}", "eos_token": "<|end|>"}' >experts/tokenizer_config.json
sweep 'a folder' 'allocate open read fill kill' "$@" -t Q8_0 -o out/model.gguf experts
tar cf experts.tar experts
sweep 'an archive of a folder' 'allocate open read fill' "$@" -t Q8_0 -o out/model.gguf experts.tar

make-folder dense llama 1 128 260 || bail_out 'make-folder failed'
for kind in fallback unigram wordpiece sentencepiece tiktoken merges words; do
    tiny-tokenizer $kind $kind
    cp dense/model.safetensors $kind
    jq -s '.[0] + (.[1] | {model_type})' dense/config.json $kind/config.json >config && mv config $kind/config.json
    sweep "a tokenizer of the kind $kind" allocate "$@" -t COPY -o out/model.gguf $kind
done

for scheme in fp8 gptq-shuffled; do
    SCHEME=$scheme make-folder $scheme llama 1 256 260 || bail_out 'make-folder failed'
    sweep "a folder in $scheme" 'allocate read' "$@" -t Q8_0 -o out/model.gguf $scheme
done

convert BF16 dense.gguf dense
make-adapter lora dense 2 || bail_out 'make-adapter failed'
sweep 'a merge' 'allocate open read' "$@" -t COPY --merge-lora lora -o out/model.gguf dense.gguf
sweep 'an adapter' 'allocate open read' "$@" -t F16 --base dense.gguf -o out/adapter.gguf lora

export FRESH=yes
set -- gguf-convert -q --threads 2 -t BF16 -o out/folder/
sweep 'the way back' 'allocate open read write close rename fill kill' "$@" dense.gguf
sweep 'the way back, with a base' allocate "$@" --base dense dense.gguf

done_testing
