# shellcheck shell=sh
# What the tests of gguf-calibrate and gguf-score share. They follow tap.sh with it.

if ! [ -x "${builddir?}/gguf-score" ] || ! command -v llama-perplexity >/dev/null; then
    [ -z "${REQUIRE_LLAMA_CPP-}" ] || bail_out 'the tools were built without libllama, or llama.cpp is not on PATH'
    echo '1..0 # SKIP no libllama, or llama.cpp is not on PATH'
    exit
fi

# With norms of about 1, a random model has opinions.
lively() { sed 's/_norm.weight F32 256$/& importance/'; }

# words COUNT SEED: a text, of which the tiny models make a token a byte, and three of a space.
words() {
    perl -e 'srand $ARGV[1]; print map { (map { chr(97 + rand 26) } 0 .. rand 8), $_ % 9 ? " " : "\n" } 1 .. $ARGV[0]' "$@"
}

# tiny_encoder bert|t5: a skeleton, as tiny-llama's.
tiny_encoder() {
    tiny-llama 1 | sed -n "/^kv/{ s/ llama\./ $1./; /architecture/s/llama/$1/; /head_count_kv/d; p; }"
    echo 'tensor token_embd.weight F16 256,259'
    if [ "$1" = bert ]; then
        printf 'kv %s\n' 'bert.attention.layer_norm_epsilon f32 1e-12' 'bert.attention.causal bool false' \
            'bert.pooling_type u32 1' 'tokenizer.ggml.token_type_count u32 2' 'tokenizer.ggml.add_eos_token bool true'
        printf 'tensor %s\n' 'token_types.weight F32 256,2' 'position_embd.weight F32 256,256'
        for norm in token_embd blk.0.attn_output blk.0.layer_output; do
            printf 'tensor %s_norm.%s F32 256\n' "$norm" weight "$norm" bias
        done
        printf 'tensor blk.0.%s.weight F16 256,256\n' attn_q attn_k attn_v attn_output ffn_up ffn_down
    else
        printf 'kv t5.%s\n' 'attention.relative_buckets_count u32 32' 'decoder_start_token_id u32 0'
        for half in enc dec; do
            printf "tensor $half.%s_norm.weight F32 256\n" output blk.0.attn blk.0.ffn
            printf "tensor $half.blk.0.%s.weight F16 256,256\n" attn_q attn_k attn_v attn_o ffn_up ffn_down
            echo "tensor $half.blk.0.attn_rel_b.weight F16 4,32"
        done
        echo 'tensor dec.blk.0.cross_attn_norm.weight F32 256'
        printf 'tensor dec.blk.0.cross_attn_%s.weight F16 256,256\n' q k v o
    fi
}

calibrate() { run gguf-calibrate -q --device cpu --threads 1 --context 64 "$@"; }
score() { run gguf-score -q --device cpu --threads 1 --context 64 "$@"; }

# holds CONDITION PROMISE: Awk's, on numbers that are spelt out in it.
holds() {
    awk "BEGIN { exit !($1) }"
    verdict $? "$2" "false: $1" "${stderr-}"
}

# agree A B IMPORTANCE CORRELATION PROMISE: every count is equal, and the rest differ by at most that much.
agree() {
    # shellcheck disable=SC2046 # three numbers
    set -- "$@" $(compare-calibrations "$1" "$2" || echo 9 9 9)
    holds "$6 <= $3 && $7 == 0 && $8 <= $4" "$5"
}
