#!/bin/sh
# What Bash offers for a word.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# offers WORD...: for the last one.
offers() {
    # shellcheck disable=SC2016 # Bash's variables
    bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _ggufkit "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"' "$srcdir/completion/gguf-convert" "$@"
}

is "$(offers gguf-convert --target)" '--target-size --target-bpw' 'options are completed'
is "$(offers gguf-verify --exa)" --exact "from each tool's own"
is "$(offers gguf-convert -t Q5_K)" 'Q5_K_M Q5_K_S Q5_K_L' 'so are presets'
is "$(offers gguf-convert -t q8_0,iq4_x)" q8_0,iq4_xs 'in lower case, and last in a list'
is "$(offers gguf-repack --layout = m)" mmq 'and values after "="'
is "$(offers gguf-info -t mod)" '' 'file names are left to Bash'

done_testing
