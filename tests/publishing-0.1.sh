#!/bin/sh
# The commands of gguf-publishing(7) in version 0.1.0 leave the folder that it promised.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

llama-skeleton BF16 2 256 512 | make-model model-BF16.gguf || bail_out 'make-model failed'
llama-skeleton imatrix 2 256 512 | make-model imatrix.gguf || bail_out 'make-model failed'
echo '{{ messages }}' >template.jinja
cp "$srcdir/tests/data/0.1.0/publishing" page.sh

listing() { find upload -mindepth 1 -printf '%P\n' | sort | paste -s -d ' '; }
key() { json ".metadata[] | select(.key == \"$1\").value"; }

run sh -e page.sh
succeeded "the page's commands succeed"
[ -d upload ] || bail_out 'there is no folder to judge'
is "$(listing)" 'My-Model-IQ4_XS.gguf My-Model-Q4_K_M.gguf My-Model-Q8_0.gguf README.md SHA256SUMS manifest.json' \
    'the folder has the models and the side files, and nothing else'
is "$(cd upload && sha256sum -- *.gguf | sort)" "$(sort upload/SHA256SUMS)" 'the checksums cover every model'
is "$(jq -r '.outputs[].files[] | "\(.sha256)  \(.path)"' upload/manifest.json)" "$(cat upload/SHA256SUMS)" \
    'the manifest agrees with them'
is "$(jq -r '.inputs[] | "\(.sha256)  \(.name)"' upload/manifest.json)" "$(sha256sum model-BF16.gguf imatrix.gguf template.jinja)" \
    'the manifest identifies the inputs'
is "$(sed -n 's/.*](\([^)]*\)).*/\1/p' upload/README.md | sort)" "$(cd upload && printf '%s\n' *.gguf)" \
    'the card links to every model'

run gguf-info --json upload/My-Model-Q4_K_M.gguf
is "$(key general.name)" My-Model 'a model has its new name'
is "$(key tokenizer.chat_template)" '{{ messages }}' 'a model has the chat template'

mv upload first
run sh -e page.sh
same_file first/SHA256SUMS upload/SHA256SUMS 'the same commands give the same bytes'

# The page's size would need a large model.
rm -r upload
sed 's/--split-max-size [0-9]*G/--split-max-size 1.5M/' page.sh >sharded.sh
run sh -e sharded.sh
succeeded 'the commands succeed when a type needs shards'
like "$(listing)" 'Q4_K_M\.gguf My-Model-Q8_0-00001-of-00002\.gguf My-Model-Q8_0-00002-of-00002\.gguf README' \
    'only the type that is too large is in shards'

# Rot leaves a file's size and time as they were.
cat >rot <<'END'
file=upload/My-Model-Q4_K_M.gguf
cp -p $file sound
perl -0777 -pe 'substr($_, -20000, 10000) = "\0" x 10000' sound >$file
touch -r sound $file
END
rm -r upload
sed 's/^release --resume --verify/sh rot; &/' page.sh >damaged.sh
run sh -e damaged.sh
is "$status $(cd upload && sha256sum -c SHA256SUMS | grep -c OK)" '0 3' 'a model that rots before it is verified is written again'

done_testing
