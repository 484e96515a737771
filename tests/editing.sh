#!/bin/sh
# gguf-info --get, --set without a type, and --in-place.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

{
    tiny-llama 2
    echo "kv tokenizer.chat_template str $(seq 100 | paste -sd_)"
    printf 'kv %s\n' 'tokenizer.ggml.eos_token_id u32 2' 'my.small i8 1' 'my.list [u16] 1,2'
} | model in.gguf

edit() { convert COPY out.gguf "$@" in.gguf; }
shown() {
    gguf-info --json --get "$1" "${2-out.gguf}" 2>&1 | jq -c '[.element_type // .type, .value]'
}

while read -r given wanted; do
    edit --strict --set "$given"
    is "$(shown "${given%%=*}")" "$wanted" "--set $given"
done <<'END'
tokenizer.ggml.eos_token_id=1 ["u32",1]
tokenizer.ggml.eot_token_id=1 ["u32",1]
tokenizer.ggml.add_bos_token=False ["bool",false]
llama.rope.freq_base=5e5 ["f32",500000]
general.name=7 ["string","7"]
general.name=[a],b ["string","[a],b"]
general.name=str:u8:1 ["string","u8:1"]
general.license=mit ["string","mit"]
general.base_model.1.name=a ["string","a"]
my.small=-3 ["i8",-3]
my.list=7 ["u16",[7]]
my.list=[] ["u16",[]]
general.tags=a,b ["string",["a","b"]]
general.tags=["a,b","\u0000"] ["string",["a,b","\u0000"]]
llama.attention.head_count_kv=1,1 ["u32",[1,1]]
llama.rope.dimension_sections=[1,2,3,0] ["i32",[1,2,3,0]]
k=f32[]:[1,0.5] ["f32",[1,0.5]]
k=bool[]:[true,false] ["bool",[true,false]]
k=str:[1] ["string","[1]"]
END
while read -r given wanted; do
    edit --set "$given"
    refused "$wanted" "--set $given is refused"
done <<'END'
my.small=128 not a value of type i8
my.list=[1,-1] not a value of type u16
my.list=[1.5] not a value of type u16
my.list=[1 not JSON
my.list=u32[]:1 is of type u16\[\]
general.tags=[1] not a value of type string
general.name= has no value
general.alignment=48 power of two
general.nmae=x the nearest is general.name;
tokenizer.ggml.eos_token_id=259 no token 259
tokenizer.ggml.tokens=a,b has 259 tokens
llama.attention.head_count=4,4,4 has 2 layers
END

while read -r given wanted; do
    edit --set "$given"
    like "$status $stderr" "^0 .*warning: .*the nearest is $wanted\$" "$given gets a warning"
done <<'END'
tokenizer.ggml.eso_token_id=1 tokenizer.ggml.eos_token_id
tokenizer.ggml.add_bos_tokens=true tokenizer.ggml.add_bos_token
tokenizer.chat_tempalte=str:x tokenizer.chat_template
chat_template=str:x tokenizer.chat_template
qwen2.context_length=u32:9 llama.context_length
General.Name=str:x general.name
END
edit --remove my.smal
like "$stderr" 'the nearest is my.small$' 'so does a misspelt --remove'

gguf-info --get tokenizer.chat_template in.gguf >template
is "$(cat template)|$(wc -l <template)" "$(seq 100 | paste -sd_)|0" '--get prints a whole string, and adds nothing'
edit --set llama.rope.freq_base=1.0000001
is "$(gguf-info --get llama.rope.freq_base out.gguf)" 1.0000001 'and a number with the digits that it needs'
run gguf-info --get llama.blok_count in.gguf
failed 'the nearest is llama.block_count' 'a key that is missing fails, with the nearest'
is "$stdout" '' 'and prints nothing'

sed 's/_90_/_ninety_/' template >new
gguf-info --get tokenizer.ggml.tokens in.gguf | jq '.[20] = "new"' >tokens
run gguf-convert -n -t COPY --set my.small=5 --set k=u8:1 --remove my.list --set-file tokenizer.chat_template=new \
    --set-file tokenizer.ggml.tokens=tokens in.gguf
for line in 'my.small: 1 -> 5$' 'k: \(absent\) -> 1$' 'my.list: \[1, 2\] -> \(removed\)$' \
    'tokenizer.chat_template: .*_90_.* -> .*_ninety_' 'tokenizer.ggml.tokens: .* 20: "<0x11>".* -> .* 20: "new"'; do
    like "$stdout" "^$line" "a dry run shows the change to ${line%%:*}"
done
plan -t COPY --set my.small=5 in.gguf
is "$(json .key_changes)" '[{"key":"my.small","old":1,"new":5}]' 'and so does its JSON'

in_place() { run gguf-convert --in-place "$@"; }
fresh() { rm -rf r && mkdir r && cp in.gguf r/a.gguf && cp in.gguf r/b.gguf; }
inode() { stat -c %i "$1"; }

fresh
before=$(inode r/a.gguf)
in_place --set tokenizer.ggml.eos_token_id=1 r/a.gguf
is "$(inode r/a.gguf) $(cmp -l in.gguf r/a.gguf | wc -l) $(shown tokenizer.ggml.eos_token_id r/a.gguf)" \
    "$before 1 [\"u32\",1]" 'a number is patched, and no other byte changes'
ln r/b.gguf link
in_place --set tokenizer.ggml.eos_token_id=1 r/b.gguf
same_file r/a.gguf r/b.gguf 'a file with a hard link gets the same bytes'
same_file link in.gguf 'and its other name keeps the old ones'

# Every kind of file comes back byte for byte, whatever its types, gaps, order and alignment.
for name in base align-8 align-4096 gaps out-of-order unknown-type last-unpadded v2 nested-arrays non-utf8 no-metadata; do
    cp "$corpus/ok/$name.gguf" odd.gguf && chmod u+w odd.gguf
    in_place --set-file k=template odd.gguf
    gguf-info --get k odd.gguf >got
    in_place --remove k odd.gguf
    cmp -s got template && cmp -s odd.gguf "$corpus/ok/$name.gguf"
    verdict $? "a key is added to $name.gguf, and removing it restores the file" "$stderr"
done
for name in big-endian.gguf v1.gguf model.gguf.gz model.tar; do
    cp "$corpus/ok/$name" "$name" && chmod u+w "$name"
    in_place --set k=u8:1 "$name"
    refused 'cannot be edited in place' "$name is refused"
done

fresh
chmod 640 r/a.gguf
mkdir r/shards
convert Q8_0 r/shards/c.gguf --split-max-tensors 8 in.gguf
tiny-llama 2 | imatrix_skeleton | model r/imatrix.gguf
sha256sum r/imatrix.gguf r/shards/c-0000[23]-* >untouched
find r -type f -exec sha256sum {} + >all
in_place -n --set-file tokenizer.chat_template=new r
is "$(echo "$stdout" | grep -c 'would be rewritten') $(sha256sum -c --quiet all)" '3 ' 'a dry run of a folder changes nothing'
in_place --set k=u8:1 r/a.gguf missing.gguf
refused missing.gguf 'one file that is missing stops the edit'
in_place --set my.small=1000 --set k=u8:1 r/a.gguf
refused 'r/a.gguf: key my.small' 'a refusal names its file'
for options in '--remove llama.block_count' '--set general.alignment=64' '--set k=u8:1 -t Q8_0' '--set k=u8:1 -o x' ''; do
    # shellcheck disable=SC2086 # several words
    in_place $options r
    refused . "--in-place $options is refused"
done
is "$(sha256sum -c --quiet all)" '' 'and none of those changed a file'
ln -s a.gguf r/link.gguf
in_place --json --set-file tokenizer.chat_template=new r r/shards/* r/b.gguf
is "$(json '[.files[] | .path + " " + .method]')" \
    '["r/a.gguf copy","r/b.gguf copy","r/shards/c-00001-of-00003.gguf copy"]' 'each model is edited once'
is "$(sha256sum -c --quiet untouched) $(stat -c %a r/a.gguf)" ' 640' 'later shards, the imatrix and permissions stay'
verify --exact --ignore-key tokenizer.chat_template in.gguf r/a.gguf
succeeded 'the weights and the other keys are the same'
gguf-info --get tokenizer.chat_template r/shards/c-00002-of-00003.gguf >got
same_file got new 'a set of shards has the new value'
in_place --json --set-file tokenizer.chat_template=new r
is "$(json '[.files[].method] | unique')" '["nothing"]' 'a second run finds nothing to do'
cp r/a.gguf wanted.gguf

# The keys of an edit are noted before it is made.
all_but_stamp() { find r -type f ! -path 'r/.ggufkit*/a.gguf' | sort | xargs; }

for fault in kill term fills-up no-space bad-read bad-sync bad-bit lost-sector no-tmpfile,fills-up; do
    fresh
    with_faults "$fault" gguf-convert --in-place --set-file tokenizer.chat_template=new r
    test "$status" -ne 0 && cmp -s in.gguf r/a.gguf && cmp -s in.gguf r/b.gguf && [ "$(all_but_stamp)" = 'r/a.gguf r/b.gguf' ]
    verdict $? "after $fault the files are as they were, with no copy beside them" "status $status" "$stderr"
done
with_faults trace gguf-convert -q --in-place --set-file tokenizer.chat_template=new r/a.gguf
is "$stderr" 'sync-file rename sync-file rename sync-folder ' 'the stamp and the copy are on the disk before they are named'
same_file r/a.gguf wanted.gguf 'and the same command then succeeds'
with_faults no-space gguf-convert --in-place --set my.small=2 r
succeeded 'a patch needs no space'

if has_sanitizer; then
    skip 'a sanitizer has its own allocator'
else
    printf '%s\n' 'kv general.name str a' 'tensor t F32 64' | model small.gguf
    for value in b longer; do
        cp small.gguf wanted.gguf
        in_place --set "general.name=$value" wanted.gguf
        for calls in allocate open read write close rename; do
            wrong='' nth=0 stderr=fired
            while matches "$stderr" '^fired'; do
                nth=$((nth + 1))
                rm -rf r && mkdir r && cp small.gguf r/a.gguf
                run env LD_PRELOAD="$builddir/tests/support/nth-fault.so" CALLS=$calls NTH=$nth \
                    gguf-convert -q --in-place --set "general.name=$value" r/a.gguf
                { cmp -s r/a.gguf wanted.gguf || { [ "$status" = 2 ] && cmp -s r/a.gguf small.gguf; }; } &&
                    [ "$(all_but_stamp)" = r/a.gguf ] && [ "$status" -le 2 ] && ! matches "$stderr" ^leaked || wrong="$wrong $nth"
            done
            is "$wrong" '' "setting '$value': whichever call to $calls fails, the file is the old one or the new"
        done
    done
fi

done_testing
