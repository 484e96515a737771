#!/bin/sh
# The commands of gguf-publishing(7) leave the folder that it promises. The model is SmolLM2-135M, which is downloaded
# only if REQUIRE_DOWNLOADS is set; without it, a generated one stands in.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

mkdir My-Model
if run_python - 2>errors <<'END'; then
import os
from huggingface_hub import hf_hub_download

for name in ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]:
    only_local = not os.environ.get("REQUIRE_DOWNLOADS")
    cached = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name, local_files_only=only_local)
    os.symlink(cached, f"My-Model/{name}")
END
    is_real=yes shard=120M budget=200M
else
    [ -z "${REQUIRE_DOWNLOADS-}" ] || bail_out "SmolLM2-135M: $(tail -n 1 errors)"
    rm -r My-Model && make-folder My-Model llama
    is_real=no shard=1.7M budget=2.5M
fi
head -c 4500 "$srcdir/docs/architecture.md" >calibration.txt
grep -v '^\.' "$srcdir/man/gguf-presets.7" | head -c 2600 >test.txt
printf '%s\n' Q8_0 Q4_K_M 'Q4_0_pure -t Q4_0 --pure' >lineup.txt

# A folder stands in for the hub.
mkdir bin hub
cat >bin/hf <<'END'
#!/bin/sh
[ "$1 $2" = 'upload me/My-Model-GGUF' ] || exit 2
if [ -d "$3" ]; then ln -f "$3"/* hub; else ln -f "$3" hub; fi
END
chmod +x bin/hf
PATH=$PWD/bin:$PATH

# The page's sizes would need a large model.
commands() { sed -n '/^\.Bd -literal/,/^\.Ed/{ /^\./d; s/\\e/\\/g; p; }' | sed "s/ 48G/ $shard/; s/ 60G/ $budget/"; }
sed '/^\.Ss With little disk/,$d' "$srcdir/man/gguf-publishing.7" | commands >whole.sh
sed '1,/^\.Ss With little disk/d' "$srcdir/man/gguf-publishing.7" | commands >little.sh
listing() { find "$1" -mindepth 1 -maxdepth 1 -printf '%P\n' | sort | sed 's/^My-Model-//' | xargs; }
models='Q4_0_pure.gguf Q4_K_M.gguf Q8_0-00001-of-00002.gguf Q8_0-00002-of-00002.gguf'
side_files='README-scores.svg README.md SHA256SUMS manifest.json'

is "$(grep -c '^gguf-' whole.sh)" 2 'the release takes two commands'
run sh -e whole.sh
succeeded "the page's commands succeed"
[ -d upload ] || bail_out 'there is no folder to judge'
is "$(listing upload)" ".ggufkit $models $side_files" 'the folder has the models and the side files'
is "$(cd upload && sha256sum -- *.gguf | sort)" "$(sort upload/SHA256SUMS)" 'the checksums cover every model'
is "$(jq -r '.outputs[].files[] | "\(.sha256)  \(.path)"' upload/manifest.json)" "$(cat upload/SHA256SUMS)" \
    'the manifest agrees with them'
is "$(jq -r '.inputs[] | "\(.sha256)  \(.name)"' upload/manifest.json | sort)" \
    "$(sha256sum My-Model/* calibration.gguf | sed 's,My-Model/,,' | sort)" 'the manifest identifies the inputs'
is "$(grep -o ']([^)]*' upload/README.md | cut -c 3- | sort | sed 's/^My-Model-//' | xargs)" "$models README-scores.svg" \
    'the card links to every shard, and to its plot'
if [ $is_real = yes ]; then
    # shellcheck disable=SC2046 # three numbers
    set -- $(awk -F' *[|] *' '/^\| \[/ { print $6 + 0 }' upload/README.md)
    holds "0 < $1 && $1 < 0.01 && 5 * $1 < $2 && $2 < $3 && $3 < 1" "the card's divergences rise as the files shrink"
else
    skip 'SmolLM2-135M has not been downloaded'
fi

# One output has to be made again, and the others are there to be sent.
mv hub first && mkdir hub
rm upload/*Q4_0_pure.gguf
run sh -e little.sh
succeeded 'the commands for little disk succeed'
is "$(listing upload) / $(listing hub)" ".ggufkit $side_files / $models $side_files" 'they leave every model on the hub alone'
is "$(cd hub && cksum ./*)" "$(cd first && cksum ./*)" 'with the same bytes, and the same side files'

done_testing
