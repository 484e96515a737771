# shellcheck shell=sh
# What the sweeps of faults share. They follow tap.sh with it.
# shellcheck disable=SC2154 # tap.sh sets builddir, stdout and stderr

if has_sanitizer; then
    echo '1..0 # SKIP a sanitizer has its own allocator'
    exit
fi

[ -f "$builddir/tests/support/nth-fault.so" ] || bail_out 'nth-fault.so was not built'

# Libtool's wrapper scripts would take most of the time.
PATH=$builddir/.libs:$PATH
export LD_LIBRARY_PATH="$builddir/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

# sweep NAME KINDS COMMAND...
sweep() {
    name=$1 kinds=$2
    shift 2
    run fail-each "$builddir/tests/support/nth-fault.so" choppy "$@"
    is "$stdout$stderr" 0 "$name: short and interrupted reads and writes change nothing"
    for calls in $kinds; do
        run fail-each "$builddir/tests/support/nth-fault.so" "$calls" "$@"
        like "$(echo "$stdout$stderr" | head -n 9 | tr '\n' '|')" '^[1-9][0-9]*\|$' "$name: any call to $calls may fail"
    done
}
