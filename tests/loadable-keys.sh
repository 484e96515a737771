#!/bin/sh
# Setting, removing and pruning leave keys that llama.cpp loads, and gguf-verify faults a model that it would not.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

{ tiny-llama 1 && printf 'kv %s\n' 'own.count i16 1' 'own.list [u8] 1,2'; } | model in.gguf

edit() { convert COPY out.gguf "$@" in.gguf; }
shown() { gguf-info --json out.gguf | jq -r --arg key "$1" '.metadata[] | select(.key == $key) | "\(.type) \(.value)"'; }

while read -r option given wanted; do
    edit --verify "$option" "$given"
    is "$(shown "${given%=*}")" "$wanted" "$option $given writes $wanted"
done <<'END'
--override-kv llama.rope.freq_base=int:500000 f32 500000
--override-kv llama.context_length=float:4096 u32 4096
--override-kv tokenizer.ggml.add_bos_token=int:1 bool true
--override-kv tokenizer.ggml.eos_token_id=int:258 u32 258
--override-kv own.count=int:32767 i16 32767
--set own.count=f64:-32768 i16 -32768
--set llama.attention.head_count=u64:4 u32 4
END
while read -r option given; do
    edit "$option" "$given"
    refused "key ${given%=*}: " "$option $given is refused"
done <<'END'
--override-kv llama.context_length=float:0.5
--override-kv llama.context_length=str:long
--override-kv llama.context_length=bool:true
--override-kv own.count=int:32768
--override-kv own.list=int:1
--override-kv tokenizer.ggml.add_bos_token=int:2
--override-kv tokenizer.ggml.eos_token_id=int:259
--override-kv tokenizer.ggml.tokens=str:a
--set llama.block_count=i32:-1
--set llama.rope.freq_base=f64:1e300
END
edit --remove own.count --set own.count=str:one
is "$(shown own.count)" 'string one' 'a key that is removed too may change its type'

for pattern in general.architecture llama.block_count '*epsilon' 'tokenizer.*' tokenizer.ggml.tokens; do
    edit --remove "$pattern"
    refused 'does not work without it' "removing $pattern is refused"
done
edit --strict --verify --remove 'tokenizer.*' --set tokenizer.ggml.model=str:none --set llama.vocab_size=u32:259
succeeded 'a model may say that it has no tokenizer'

tiny-models hybrid 4 2 2 | model in.gguf
while read -r layers wanted; do
    edit --prune-layers "$layers"
    is "$(shown qwen35.block_count) $(shown qwen35.nextn_predict_layers)" "$wanted" "pruning $layers counts the drafts"
done <<'END'
5 u32 5 u32 1
4,5 u32 4 u32 0
0,1 u32 4 u32 2
3 u32 5 u32 2
END
edit --prune-layers 1
refused 'layer 2 would become layer 1.*full_attention_interval of 2' 'layers may not fall out of step'
edit --prune-layers 0,2 --set qwen35.full_attention_interval=u32:1
succeeded 'unless the interval is set to match'
tiny-llama 4 | sed 's/llama\./gemma2./; /architecture/s/llama/gemma2/' | model in.gguf
edit --prune-layers 0
refused 'sliding_window_pattern of 2' 'nor out of step with a pattern that llama.cpp assumes'

# faulted SED-SCRIPT PATTERN PROMISE
faulted() {
    tiny-models hybrid 2 2 1 | sed "$1" | model bad.gguf
    verify bad.gguf
    failed "$2" "$3"
}
tiny-models hybrid 2 2 1 | model sound.gguf
verify sound.gguf
succeeded 'gguf-verify passes a whole model'
faulted '/blk\.2\./d' 'layer 2 has no tensor' 'and faults a missing last layer'
faulted '/blk\.0\./d' 'layer 0 has no tensor' 'a missing first layer'
faulted '/tokenizer/d' 'tokenizer.ggml.model: is missing' 'a missing tokenizer'
faulted '/ggml.tokens/d' 'tokenizer.ggml.tokens: is missing' 'missing tokens'
faulted 's/epsilon f32/epsilon f64/' 'epsilon: llama.cpp cannot load it as f64' 'and a key of the wrong type'

done_testing
