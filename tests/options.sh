#!/bin/sh
# The options that change a plan: rules, types, pruning and keys.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama | model in.gguf

while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    plan in.gguf q4_k_m $arguments
    refused "$message" "'$arguments' is refused: $message"
done <<END
--effort most|fast, default or max
--tensor-type ffn|is not a rule
--tensor-type =q4_0|is not a rule
--tensor-type ffn(=q4_0|not a regular expression
--tensor-type ffn=q4_k_m|a preset, not a tensor type
--tensor-type ffn=i32|I32 can be copied but not encoded
--output-tensor-type i8|I8 can be copied but not encoded
--token-embedding-type q9|not a tensor type
--tensor-type-file absent|absent: No such file
--tensor-type-file .|Is a directory
--prune-layers 1,-2|takes layer numbers
--prune-layers 1,|takes layer numbers
--override-kv a|takes KEY=KIND:VALUE
--override-kv a=u8:1|key a: .* is not int:N
--override-kv a=int:-1|key a: .* is not a whole number
--override-kv a=float:x|key a: .* is not a finite number
--override-kv a=bool:yes|key a: .* is not true or false
--override-kv general.alignment=int:48|a power of two
--override-kv split.count=int:2|follows from the output's shards
--include-weights a --exclude-weights b|cannot be mixed
--strict --tensor-type fnn_down=q8_0|rule 'fnn_down=Q8_0' matches no tensor.*--strict
END

for arguments in q4_k_m '--pure q8_0' f16 copy; do
    # shellcheck disable=SC2086 # split into arguments
    plan --tensor-type ffn_down=q4_k in.gguf $arguments
    is "$(types ffn_down) $(json '.warnings | length')" "Q4_K Q4_K $([ "$arguments" = f16 ] && echo 1 || echo 0)" \
        "a rule wins over $arguments"
done
plan --tensor-type '^BLK\.\D*1\.ffn(?=_up)=q5_0' --tensor-type ffn=q8_0 in.gguf q4_0
is "$(types 'ffn_(up|norm)')" 'F32 Q8_0 F32 Q5_0' 'the first rule that matches counts, in any case, and spares norms'
plan --tensor-type '^blk\.1\.ffn_norm\.weight$=f16' in.gguf q4_0
is "$(types ffn_norm)" 'F32 F16' 'a kept tensor yields to a rule that spells out its name'

while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    plan in.gguf q4_k_m $arguments
    like "$status $stderr" "^0 gguf-convert: warning: .*$message" "'$arguments' draws a warning"
done <<END
--tensor-type fnn_down=q8_0|'fnn_down=Q8_0' matches no tensor
--tensor-type norm=q8_0|changes nothing.* kept
--tensor-type ffn=q8_0 --tensor-type ffn_up=q4_0|changes nothing.* an earlier rule
--tensor-type ffn_up=q8_k|cannot run weights in Q8_K
--leave-output-tensor --output-tensor-type q8_0|--output-tensor-type changes nothing
--tensor-type-file /dev/null|the file has no rules
--imatrix=|--imatrix changes nothing
--tensor-type attn_q=f64|cannot run weights in F64
--tensor-type blk.0.attn_norm.weight=f16|needs norms and biases in F32
--include-weights ffn|without --imatrix
END

# reads_as_plain FORMAT PROMISE
reads_as_plain() {
    # shellcheck disable=SC2059 # the format is the file
    printf "$1" >rules
    plan --strict --tensor-type-file rules in.gguf q4_0
    is "$(types 'blk.0.attn_[kv]')" 'Q5_0 Q8_0' "$2"
}
reads_as_plain 'attn_k=q5_0 attn_v=q8_0' 'a rule file is read word by word'
reads_as_plain '\357\273\277attn_k=q5_0\r\n\r\n\tattn_v=q8_0 \r\n' 'with a BOM, CRLF and blank lines'
reads_as_plain '# attn_k=q8_0\rattn_k=q5_0 # why\nattn_v=q8_0\n' 'and with comments'
run gguf-convert --tensor-type-file rules in.gguf rules q4_0
refused 'the same file as an input' 'a rule file is never written to'
printf 'attn_k=q5_0\r\n\r\nattn_v q8_0\r\n' >rules
plan --tensor-type-file rules in.gguf q4_0
refused "rules: line 3: 'attn_v' is not a rule" 'a bad rule is refused with its line'
printf '\377\376a\0' >rules
plan --tensor-type-file rules in.gguf q4_0
refused 'save it as UTF-8' 'UTF-16 is refused by name'

convert copy out.gguf in.gguf --override-kv a=int:1 --override-kv b=float:0.5 --override-kv c=bool:true \
    --override-kv d=str: --override-kv a=int:258
is "$(read-output keys out.gguf | tail -n 5 | xargs)" \
    'general.file_type 4 01040000 b 6 0000003f c 7 01 d 8 0000000000000000 a 4 02010000' \
    "overrides come last, after COPY's guess at the file type"

{ tiny-llama 3 && echo 'kv llama.sizes [u8] 5,6,7' && echo 'kv llama.leading_dense_block_count u32 2'; } | model deep.gguf
{ tiny-llama 2 && echo 'kv llama.sizes [u8] 5,7' && echo 'kv llama.leading_dense_block_count u32 1'; } | model shallow.gguf
convert copy pruned.gguf --prune-layers 1 deep.gguf
convert copy out.gguf shallow.gguf
is "$(read-output keys pruned.gguf | sort)" "$(read-output keys out.gguf | sort)" 'pruning shortens per-layer keys'
is "$(read-output data pruned.gguf blk.1.ffn_up.weight | cksum)" \
    "$(read-output data deep.gguf blk.2.ffn_up.weight | cksum)" 'and moves later layers down'
convert copy pruned.gguf --prune-layers 1 --override-kv llama.block_count=int:2 deep.gguf
is "$(read-output keys pruned.gguf | sort)" "$(read-output keys out.gguf | sort)" 'an overridden depth is not lowered again'

# shellcheck disable=SC2016 # Perl's variable
craft crowded.gguf 'start(0, 65535); key("k$_", 0, "C", 0) for 1 .. 65535; pad()'
plan crowded.gguf f16
refused '65537 keys, which exceeds the limit of 65536' 'an output that we could not read back is refused'

done_testing
