#!/bin/sh
# gguf-convert rounds with a calibration file's correlations, says so, and gguf-verify knows what to expect.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 4 >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton >plain-skeleton
model plain.gguf <plain-skeleton
perl -e 'srand 1; print pack "S<*", map { 0x2800 + rand(0xa00) + (rand > 0.5) * 0x8000 } 1 .. 256 * 40 * 4' >vectors-4
head -c $((256 * 40 * 2)) vectors-4 >vectors
perl -e 'print pack "f<*", 1e5, 1e5, 0, 3' >seen-4
head -c 4 seen-4 >seen

# Keys and values have the queries' correlations. Of the experts' own, one has none and one next to none.
{
    echo 'kv ggufkit.calibration.version u32 1'
    printf 'kv ggufkit.calibration.same_input.blk.0.attn_%s.weight str blk.0.attn_q.weight\n' k v
    cat plain-skeleton
    for name in attn_q ffn_up_exps; do
        echo "tensor blk.0.$name.weight.in_corr F16 256,40 vectors"
        echo "tensor blk.0.$name.weight.in_seen F32 1 seen"
    done
    echo 'tensor blk.0.ffn_down_exps.weight.in_corr F16 256,40,4 vectors-4'
    echo 'tensor blk.0.ffn_down_exps.weight.in_seen F32 1,4 seen-4'
} >calibration-skeleton
model calibration.gguf <calibration-skeleton

rounding() { gguf-info --json "$1" | jq -r '[.metadata[] | select(.key == "quantize.rounding").value][0]'; }

# differing A B: the names of the tensors whose weights differ
differing() {
    run gguf-verify --json --exact "$1" "$2"
    json '[.faults[] | select(.kind == "values") | .subject] | sort | join(" ")' | sed 's/blk.0.//g; s/.weight//g'
}

convert Q3_K_M compensated.gguf --imatrix calibration.gguf in.gguf
succeeded 'a calibration file is taken as an imatrix is'
convert Q3_K_M nearest.gguf --imatrix calibration.gguf --no-compensate in.gguf
convert Q3_K_M weighted.gguf --imatrix plain.gguf in.gguf
is "$(differing weighted.gguf nearest.gguf)" '' '--no-compensate takes only its importances'
is "$(differing nearest.gguf compensated.gguf)" 'attn_k attn_q attn_v ffn_down_exps ffn_up_exps' \
    'without that, just the tensors with correlations are rounded otherwise'
is "$(rounding compensated.gguf) $(rounding nearest.gguf) $(rounding weighted.gguf)" 'compensated null null' \
    'the file says how it was rounded'
convert COPY copied.gguf compensated.gguf
convert Q8_0 again.gguf --allow-requantize compensated.gguf
is "$(rounding copied.gguf) $(rounding again.gguf)" 'compensated null' 'which a copy keeps, and another quantization drops'

# Without an entry, a norm's gains say which columns count.
perl -e 'print pack "f<*", map { $_ % 32 ? 1 : 30 } 0 .. 255' >gains
sed 's/_norm.weight F32 256$/& gains/' skeleton | model gained.gguf
perl -e 'print pack "f<*", (0) x 256' >gains
sed 's/_norm.weight F32 256$/& gains/' skeleton | model ungained.gguf
perl -e 'print pack "f<*", map { $_ % 32 ? 1 : 900 } 0 .. 255' >squares
printf '%s\n' 'kv general.type str imatrix' 'kv imatrix.datasets [str] text' 'kv imatrix.chunk_count u32 1' \
    'kv imatrix.chunk_size u32 1' 'tensor output.weight.in_sum2 F32 256 squares' 'tensor output.weight.counts F32 1 seen' |
    model true.gguf
for name in gained ungained; do
    convert Q4_0 $name-Q4_0.gguf $name.gguf
    run gguf-verify --json --imatrix true.gguf $name.gguf $name-Q4_0.gguf
    json '.tensors[] | select(.name == "output.weight").errors.relative_rmse' >$name.error
done
is "$(jq -n "$(cat gained.error) < 0.5 * $(cat ungained.error)")" true 'without an imatrix, columns with large gains are kept better'
is "$(differing gained-Q4_0.gguf ungained-Q4_0.gguf)" 'attn_k attn_norm attn_q attn_v ffn_norm output output_norm' \
    'in the matrices that read the attention norm or the last one'

presets=Q3_K_M,Q8_0,IQ2_S,IQ4_KSS
run gguf-convert -q --threads 5 --imatrix calibration.gguf -t $presets -o 'all-{type}.gguf' in.gguf
for preset in $(echo $presets | tr , ' '); do
    convert "$preset" alone.gguf --device cpu --threads 1 --imatrix calibration.gguf in.gguf
    same_file alone.gguf "all-$preset.gguf" "$preset: one thread alone gives the bytes of many beside other presets"
    verify in.gguf alone.gguf
    succeeded 'which pass without the calibration file'
    verify --imatrix calibration.gguf in.gguf alone.gguf
    succeeded 'and with it'
    damage alone.gguf bad.gguf blk.0.attn_q.weight 'put(9 * $row, get(3 * $row, $row > 256 ? $block : $row))'
    verify in.gguf bad.gguf
    failed 'tensor blk.0.attn_q.weight: row 9: ' 'and one wrong block is found'
done
if has_gpu; then
    convert Q3_K_M gpu.gguf --device cuda --imatrix calibration.gguf in.gguf
    convert Q3_K_M cpu.gguf --device cpu --imatrix calibration.gguf in.gguf
    same_file gpu.gguf cpu.gguf 'the GPU gives the same bytes'
else
    skip 'no GPU'
fi

# The queries' inputs are all alike here, so nearly all their errors cancel, and a size is better spent elsewhere.
perl -e 'print pack "S<*", (0x3bf0) x 256, (0) x (256 * 39)' >alike
sed 's/\(attn_q.weight.in_corr.*\) vectors/\1 alike/' calibration-skeleton | model alike.gguf
bits() { json '[.outputs[0].tensors[] | select(.name | test("attn_[qkv]")) | .bytes] | add'; }
plan --imatrix alike.gguf --target-bpw 5 in.gguf
compensated=$(bits)
plan --imatrix alike.gguf --target-bpw 5 --no-compensate in.gguf
is "$((5 * compensated < 4 * $(bits)))" 1 'a size target gives fewer bytes to matrices whose errors will cancel'

convert Q3_K_M tiled.gguf --layout mmq --imatrix calibration.gguf in.gguf
is "$(differing compensated.gguf tiled.gguf)" '' 'tiles hold the same weights'
cp calibration.gguf second.gguf
convert Q3_K_M summed.gguf --verify --imatrix plain.gguf --imatrix calibration.gguf --imatrix second.gguf in.gguf
is "$status $(rounding summed.gguf)" '0 compensated' 'several files are added up, with or without correlations'

# Without its stamp, a shard is known by making it again.
set -- -q --imatrix calibration.gguf --split-max-tensors 7 -t Q3_K_M -o shard.gguf in.gguf
gguf-convert --only-shard 1 "$@" >/dev/null
mkdir elsewhere && mv shard-00001-of-00002.gguf elsewhere && rm -f .shard* && cp elsewhere/* .
run gguf-convert --only-shard 2 "$@"
is "$(differing compensated.gguf shard-00001-of-00002.gguf) $status" ' 0' 'shards that are made apart fit together'

printf '\000\174' | dd of=vectors bs=1 seek=100 conv=notrunc 2>/dev/null
model damaged.gguf <calibration-skeleton
convert Q3_K_M out.gguf --imatrix damaged.gguf in.gguf
refused 'damaged.gguf: tensor blk.0.attn_q.weight: its correlations are out of range' 'a damaged summary is refused'
is "$(echo out.gguf*)" 'out.gguf*' 'and leaves no output'
sed 's/version u32 1/version u32 2/' calibration-skeleton | model later.gguf
convert Q3_K_M out.gguf --imatrix later.gguf in.gguf
refused 'version 2; use a newer ggufkit' 'so is a file of a later version'
convert Q3_K_M out.gguf --imatrix later.gguf --no-compensate in.gguf
succeeded 'whose importances still serve'

done_testing
