#!/bin/sh
# A Hugging Face folder's name and model card become general.* keys.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/hf/folders.sh
. "$srcdir/tests/hf/folders.sh"

general() { keys general. "$@"; }

# card LINE...
card() {
    printf '%s\n' --- "$@" --- >m/README.md
    read_folder m
}

start bytes
read_folder m
is "$(general license license.name tags languages)" '"other" "tiny-1.0" ["chat","tiny-1.0","text-generation"] ["en","no"]' \
    'the card gives the licence, tags and languages'
is "$(keys general.base_model. count 0.name 0.version 0.organization 0.repo_url)" \
    '1 "Tiny 7B v0.2" "v0.2" "acme" "https://huggingface.co/acme/Tiny-7B-v0.2"' 'and the base model'
is "$(keys general.dataset. count 0.repo_url 1.name 1.repo_url)" \
    '2 "https://huggingface.co/datasets/acme/texts" "wikipedia" null' 'and the data sets'
mv out.gguf clean.gguf
perl -i -pe 's/\n/\r/' m/README.md
read_folder m
same_file clean.gguf out.gguf 'lines may end in CR alone'
perl -i -pe 's/\r/\n/g' m/README.md
{ echo && sed 's/^---$/--- /; s/^  -/\t-/' m/README.md && printf 'caf\351\n---\n'; } >m/Readme.md
rm m/README.md
read_folder m
same_file clean.gguf out.gguf 'another case, a blank line, tabs and Latin-1 in the body change nothing'
rm m/Readme.md

card 'license: [mit, apache-2.0]' 'language: no' 'base_model: https://huggingface.co/a/b' 'tags: null' 'version: 1.10'
is "$(general license languages base_model.0.repo_url tags version)" \
    '"mit,apache-2.0" ["no"] "https://huggingface.co/a/b" null "1.10"' 'a field is one text or several, and stays text'
card 'base_model: [/home/me/base, ./out, a/b/c, a/b]'
warned "'/home/me/base' is left out" 'a path is not published as a base model'
is "$(general base_model.count base_model.0.name)" '1 "b"' 'and the others are'
card 'license: mit' 'tags: [a' 'b: c'
warned 'm/README.md: line 4: is not YAML' 'broken YAML is warned of by its line'
is "$(general name license)" '"m" null' 'and gives no keys'
printf '%s\n' --- 'license: mit' >m/README.md
read_folder m
warned 'line 1: .*no line of --- ends it' 'so is YAML that never ends'
card 'license:mit'
warned "line 2: .*expected a field's name, a colon and a plain space" 'and YAML that has no fields'
printf '%s\n' '# Title' --- 'license: mit' --- >m/README.md
read_folder m
is "$(general license)$stderr" null 'a rule in the text starts none'
card 'license: &a [*a]'
warned 'undefined alias' 'a list cannot hold itself'

card 'model_name: Fine-Model-3B' 'organization: Acme'
is "$(general name size_label organization)" '"Fine Model 3B" "3B" "Acme"' 'the card can name the model'
rm m/README.md
edit config.json '._name_or_path = "acme/Base-1B"'

# named FOLDER WANTED PROMISE
named() {
    mkdir -p "$1" && cp m/* "$1"
    read_folder -w 7615616512 "$1"
    is "$(general name organization basename size_label finetune version)" "$2" "$3"
}
commit=0123456789abcdef0123456789abcdef01234567
named Mixtral-8x7B-Instruct-v0.1 '"Mixtral 8x7B Instruct v0.1" null "Mixtral" "8x7B" "Instruct" "v0.1"' \
    "otherwise the folder does, and not the base's name in config.json"
named gemma-3-4b-it-bf16/ '"gemma 3 4b it bf16" null "gemma-3" "4B" "it" null' 'a type is no part of the fine-tune'
named "hub/models--Qwen--Qwen3-30B-A3B/snapshots/$commit" '"Qwen3 30B A3B" "Qwen" "Qwen3" "30B-A3B" null null' \
    "the hub's cache has the name further up"
named "$commit" '"Base 1B" "acme" "Base" "1B" null null' 'config.json names a folder that has only a hash'
named Tiny-Chat '"Tiny Chat" null "Tiny" "7.6B" "Chat" null' 'without a size the weights are counted'
named my-Phi3-mini '"my Phi 3 mini" null "my-Phi3" "mini" null null' "no name sets off llama.cpp's rules for Phi-3"
cd Tiny-Chat && read_folder -w 999600000 . && is "$(general name size_label)" '"Tiny Chat" "1.0B"' 'the folder may be a dot'
cd ..

edit generation_config.json '{temperature: 0.5, top_k: 20, top_p: 1, min_p: null}'
read_folder m
is "$(keys general.sampling. temp top_k top_p min_p)" '0.5 20 1 null' 'generation_config.json gives the sampling'

repeat() { perl -e 'print $ARGV[0] x $ARGV[1]' "$@"; }
card "a: $(repeat '[' 31)$(repeat ']' 31)" 'license: mit'
is "$(general license)" '"mit"' '32 levels are read'
card "a: $(repeat '[' 32)$(repeat ']' 32)"
refused 'exceeds the limit of 32 levels' 'but no more'
card "a: $(repeat x 1048576)"
refused 'its YAML exceeds the limit of 1048576 bytes' 'nor more than a megabyte'
card "tags: [$(seq -s , 1025)]" "license: $(repeat x 1025)"
warned 'tags: entry 1025 and any after it are left out' 'a long list is cut'
is "$(general tags | jq length) $(general license)" '1024 null' 'and a long text left out'
card 'a0: &a0 [x, x]' "$(seq 60 | awk '{ print "a" $1 ": &a" $1 " [*a" $1 - 1 ", *a" $1 - 1 "]" }')" 'tags: *a60' 'license: mit'
is "$(general license tags)" '"mit" null' 'aliases of aliases take no room'

done_testing
