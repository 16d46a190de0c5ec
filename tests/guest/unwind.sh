# shellcheck shell=dash
# cflags stacks: -O2 -mbranch-protection=pac-ret
for kind in plain signal library jit; do
	percore record -e cpu-clock:u -F 500 --call-graph dwarf -o $kind.data "$BIN/stacks" $kind
	percore script --no-inline -F ip,sym -i $kind.data >$kind
done
