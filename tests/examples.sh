#!/bin/sh
# The examples for engines give the right products.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

if ! has_gpu; then
    echo '1..0 # SKIP no GPU'
    exit
fi

echo 'tensor t.weight Q5_0 800,37,2' | model plain.gguf
gguf-repack -q -o tiled.gguf plain.gguf
convert f32 values.gguf plain.gguf
read-output data values.gguf t.weight >values

for layout in plain tiled; do
    run "$builddir/examples/multiply" $layout.gguf t.weight
    succeeded "the C example runs on the $layout file"
    # shellcheck disable=SC2016 # Perl's variables
    is "$(printf '%s\n' "$stdout" | perl -MList::Util=sum -ne '
        BEGIN { open VALUES, "<:raw", "values" }
        read VALUES, $row, 4 * 800;
        @weights = unpack "f<*", $row;
        $right += abs($_ - sum @weights) < 0.004 * sum map { abs } @weights;
        END { print $right }')" 74 'and prints the sum of every row'
done

library=$builddir/.libs/libggufkit.so
if [ -f "$library" ] && python3 -c 'import torch; torch.zeros(1).cuda()' 2>/dev/null; then
    run python3 "$srcdir/examples/multiply.py" "$library"
    succeeded 'the PyTorch example runs'
    like "$stdout" '^decoded 0\.00[1-6]' "its product is PyTorch's, but for bf16's rounding"
    like "$stdout" '^original 0\.0[67]' "and its weights are as close as Q4_K's are"
else
    skip 'no PyTorch with CUDA, or no shared library'
fi

done_testing
