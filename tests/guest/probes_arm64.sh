# shellcheck shell=dash
# Arguments, results, callers and stack pointers, which arm64 keeps in other registers.
cp "$BIN/probed" probed
percore record -g -e uprobe:./probed:step,uretprobe:./probed:step,usdt:./probed:probed:tick \
	./probed calls 1 marks 1
percore script >stacks
percore record -o slots.data -e usdt:./probed:probed:slots ./probed slots 1
percore latency --json descend leap ./probed deep 70 jumps 3 >calls.json
