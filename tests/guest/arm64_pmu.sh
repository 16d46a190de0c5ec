# shellcheck shell=dash
# Counting, sharing and sampling on the emulated PMU, where an instruction takes one nanosecond.
# A run that compares instructions with time stays on one CPU. The emulated CPUs take turns, and a
# turn that falls between the stops of two counters is counted by only one of them.
percore list --json hw pmu >list.json
taskset 2 percore stat -j -o alone.json -e task-clock,cycles,instructions,inst_retired "$BIN"/spin 20
percore stat -j -o cpus.json -a -A -e '{cycles,instructions}' "$BIN"/spin 20 1
percore stat -j -o metrics.json -M IPC,GHz "$BIN"/spin 20

twelve=instructions
for _ in 2 3 4 5 6 7 8 9 10 11 12; do twelve=$twelve,instructions; done
taskset 2 percore stat -j -o shared.json -e "task-clock,$twelve" "$BIN"/spin 80
percore stat -j -o weak.json -e "{$twelve}:W" "$BIN"/spin 60
percore stat -j -o crowded.json -e "{$twelve}" "$BIN"/spin 20 2>crowded.err
taskset 2 percore stat -j -o collected.json -I 10 --hierarchy=collected -e task-clock,instructions \
	sh -c "$BIN/spin 20; sleep 0.05; $BIN/spin 20"
cp "$BIN"/spin .
percore record -g -e cycles:uP -c 500000 ./spin 40
percore report --stdio --no-children -g none >report.txt
