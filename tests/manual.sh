#!/bin/sh
# The manual agrees with the code.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

type_table | awk '{
    engine = $1 == "IK" ? "ik_llama.cpp" : "ggml"
    printf "%s %s %s %s %s %g %s\n", $2, $3, $4, $5, $6, 8 * $5 / $4, engine
}' | sort >code
sed -n 's/ Ta / /g; s/^\.It \([A-Z0-9_]* [0-9]\)/\1/p' "$srcdir/man/gguf-types.7" | sort >manual
same_file code manual 'gguf-types(7) has the table of types'

perl -0777 -ne 'print "$1,$2\n" while /^TYPE\((\w+)\) = \{[^;]*?\.errors = \{([^}]*)\}/mg' "$srcdir/lib/codec/type_facts.c" |
    awk -F, '{ print $1, 100 * $2, 100 * $3, 100 * $4, 100 * $5 }' | sort >code
sed -n 's/ ([0-9.]*)//g; s/ Ta / /g; s/^\.It \([A-Z0-9_]* [0-9]\)/\1/p' "$srcdir/man/gguf-verify.1" |
    awk '{ print $1, 1 * $2, 1 * $3, 1 * $4, 1 * $5 }' | sort >manual
same_file code manual 'gguf-verify(1) has the table of limits'

sed -n 's/^    { "\([a-z0-9_-]*\)", [A-Z].*/\1/p' "$srcdir/lib/format/hf/family/table.c" | sort -u >code
sed -n '/^.Sh FAMILIES/,/^.El/s/^.It Cm //p' "$srcdir/man/gguf-hugging-face.7" >manual
same_file code manual 'gguf-hugging-face(7) has the table of families'

for name in gguf-calibrate gguf-convert gguf-info gguf-repack gguf-score gguf-verify; do
    [ -x "$builddir/$name" ] || { skip "$name needs libllama" && continue; }
    "$name" --help | sed -En 's/^ +(-., )?--([a-z-]*).*/\2/p' | sort -u >code
    sed -n 's/^\.It .*Fl -\([a-z-]*\).*/\1/p' "$srcdir/man/$name.1" | sort >manual
    same_file code manual "$name(1) has the options of --help"
done

# One prototype a line, spelt as mdoc's Ft and Fn have it.
perl -0777 -ne 's{/\*.*?\*/}{}gs;
    while (/^(?!typedef)([a-z][\w ]*[ *])(gk_\w+)\(([^;]*)\);/mg) {
        my ($result, $name, $arguments) = ($1, $2, $3);
        print join(" ", map { split " " } $result, "Fn", $name, split /,/, $arguments), "\n";
    }' "$srcdir"/lib/ggufkit/*.h | sort >code
sed -n 's/"//g; s/^\.It Ft //p' "$srcdir"/man/libggufkit*.3 | sort >manual
is "$(sed 's/.* Fn \([^ ]*\).*/\1/' code | sort)" "$(sed -n 's/^ *\(gk_.*\);/\1/p' "$srcdir/lib/ggufkit.map" | sort)" \
    'every exported function is found in the header'
is "$(comm -23 code manual)" '' 'section 3 has an entry for every function, with its prototype'
is "$(comm -13 code manual)" '' 'and none for a function that the header lacks'

done_testing
