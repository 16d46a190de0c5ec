# shellcheck shell=dash
# 2 CPUs of 128 possible ones are present; the host adds a third while the recorders run.
mkfifo /tmp/hot.ready
start_recorder system -a -e page-faults,minor-faults -c 1
grep -c perf_event "/proc/$!/maps" >rings
# The subshell exists before the CPU does, so its children can only inherit from a late attach.
start_recorder command -e page-faults -c 1 -- \
	sh -c "(read -r _ </tmp/hot.ready; $BIN/faults 70 2; echo >/tmp/hot.ready); sleep 600"
touch "$OUT/add-a-cpu"
wait_for test -e /sys/devices/system/cpu/cpu2/online
online 2
sync_recorders
echo >/tmp/hot.ready
read -r _ </tmp/hot.ready
stop_recorders
