# shellcheck shell=dash
# 100 changes in a fixed random order, as fast as they go. After every tenth, each online CPU takes
# 10 faults, which `truth` lists.
start_recorder system -a -e page-faults,minor-faults -c 1
seed=7
for change in $(seq 100); do
	seed=$(((seed * 1103515245 + 12345) % 2147483648))
	cpu=$((seed / 65536 % 3 + 1))
	read -r state <"/sys/devices/system/cpu/cpu$cpu/online"
	if [ "$state" = 1 ]; then offline $cpu; else online $cpu && echo $cpu >>returns; fi
	[ $((change % 10)) = 0 ] || continue
	sync_recorders
	for cpu in 1 2 3; do
		read -r state <"/sys/devices/system/cpu/cpu$cpu/online"
		[ "$state" = 0 ] || { "$BIN/faults" 10 $cpu && echo $cpu >>truth; }
	done
	sync_recorders
done
stop_recorders
