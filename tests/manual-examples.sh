#!/bin/sh
# The commands in the manual, in --help and in the README work as they are written.
# publishing.sh has those of gguf-publishing(7).
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# commands PAGE HEADING: those displayed in that section of the page, one a line.
commands() {
    sed -n "/^\.Sh $2\$/,/^\.Sh /p" "$srcdir/man/$1" |
        sed -n '/^\.Bd -literal/,/^\.Ed/{ /^\./d; p; }; s/^\.Dl //p' | sed 's/\\e/\\/g; s/\\&//g' | join_lines
}
join_lines() { perl -0777 -pe 's/\\\n *//g'; }

# Sizes are scaled to the model here. Without a GPU there is nothing to time.
run_each() {
    sed 's/11\.5G/800K/g; s/7\.5G/600K/g' >list
    test -s list
    verdict $? "$1 has examples"
    while IFS= read -r line; do
        if matches "$line" --bench && ! has_gpu; then
            skip "no GPU for $line"
        else
            run bash -o pipefail -c "$line"
            succeeded "$1: $(echo "$line" | sed 's/ *#.*//' | cut -c 1-80)"
        fi
    done <list
}

tiny-llama 2 >skeleton
sed 's/ F16 / BF16 /' skeleton | model model-BF16.gguf
imatrix_skeleton <skeleton | model imatrix.gguf
convert q4_k_m model.gguf model-BF16.gguf
gguf-convert -q -t COPY --split-max-tensors 7 -o model.gguf model.gguf
echo 'double_blocks.0.img_attn.proj.weight F16 256,8 00' | make-safetensors flux.safetensors
mkdir out

# run_page PAGE [HEADING]
run_page() { commands "$1" "${2-EXAMPLES}" >examples && run_each "$*" <examples; }
run_page gguf-convert.1 DESCRIPTION
run_page gguf-convert.1
run_page gguf-verify.1 DESCRIPTION
run_page gguf-verify.1
run_page gguf-info.1
craft model-Q4_0_4_4.gguf 'start(1, 0); tensor("blk.0.ffn_up.weight", 31, 0, 64, 8); pad(); zeros(288)'
run_page gguf-repack.1
run_page gguf-migrating.7 DESCRIPTION
for heading in DESCRIPTION 'RULES FOR TENSORS' 'SIZE TARGETS'; do run_page gguf-presets.7 "$heading"; done
rm -r out && mkdir out
for heading in 'FILE NAMES' 'SIDE FILES'; do run_page gguf-outputs.7 "$heading"; done
mkdir release
printf 'kv tokenizer.chat_template str {{message}}\n' | cat skeleton - | model release/model-Q4_K_M.gguf
run_page gguf-editing.7 DESCRIPTION
make-folder my-model llama 1 && make-adapter my-lora my-model 8
run_page gguf-adapters.7 DESCRIPTION
for heading in 'SPLITTING AND MERGING' RESUMING; do run_page gguf-shards.7 "$heading"; done
make-folder original llama && convert Q4_K_M small-Q4_K_M.gguf original
for heading in DESCRIPTION 'A BASE FOLDER'; do run_page gguf-export.7 "$heading"; done
commands gguf-release.5 DESCRIPTION | sed '$d; s/11\.5G/800K/' >release.txt
commands gguf-release.5 DESCRIPTION | tail -n 1 >examples
run_each gguf-release.5 <examples

for name in gguf-convert gguf-verify gguf-info gguf-repack; do
    "$name" --help | sed -n '/^Examples:/,/^$/s/^    //p' >examples
    run_each "$name --help" <examples
done

run manual-example model-BF16.gguf example.gguf
like "$status $stdout" '^0 output.weight Q6_K [1-3]\.[0-9]+%$' "the program in libggufkit(3) prints each tensor's error"
same_file example.gguf model.gguf 'and writes what gguf-convert does'

rm -r out dequantized.gguf
# shellcheck disable=SC2016 # Markdown's fences
sed -n '/^```sh/,/^```$/{ /^```/d; /bootstrap\|^sudo/d; p; }' "$srcdir/README.md" | join_lines >commands
sed 's,examples/lineup.txt,short.txt,' commands >examples
printf '%s\n' Q8_0 Q4_K_M >short.txt
make-folder Qwen3-8B llama 1
seq 400 >calibration.txt
seq 1000 1300 >test.txt
if ! [ -x "$builddir/gguf-score" ]; then
    sed -i '/^gguf-calibrate\|^gguf-score/d; s/--imatrix calibration.gguf//; s/--score test.txt//' examples
    skip 'no libllama for gguf-calibrate and gguf-score'
fi
run_each README.md <examples

# A job is spread over two GPUs by GNU parallel, and then by Slurm, which this script stands in for.
mkdir bin
cat >bin/sbatch <<'END'
#!/bin/sh -e
tasks=
while [ "$1" != job.sh ]; do
    case $1 in --array=*) tasks=$(seq "${1#*-*-*-}") ;; esac
    shift
done
for task in $tasks; do SLURM_ARRAY_TASK_ID=$task sh "$@" >&2; done
if [ "$tasks" ]; then echo 1; else sh "$@"; fi
END
chmod +x bin/sbatch
export PATH="$PWD/bin:$PATH" PARALLEL_HOME="$scratch"
cp model-BF16.gguf m-BF16.gguf
commands gguf-shards.7 'SPREADING A JOB' | sed "s/ 20G/ 150K/; s/'cuda:{=.*=}'/cpu/" >examples
sed '/^#!/,$d' examples >parallel.sh
sed -n '/^#!/,/^exec/p' examples >job.sh
sed '1,/^exec/d' examples >slurm.sh
for way in parallel slurm; do
    if [ $way = parallel ] && ! command -v parallel >/dev/null; then
        skip 'no GNU parallel'
        continue
    fi
    rm -rf out && mkdir out
    run sh -e $way.sh
    succeeded "a job is spread with $way"
    like "$(cd out && sha256sum -c SHA256SUMS)" 'm-00003-of-0000[3-9].gguf: OK' 'and its shards have their checksums'
done

done_testing
