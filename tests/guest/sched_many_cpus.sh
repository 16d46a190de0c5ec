# shellcheck shell=dash
# Wake-ups on the first and the last CPU of each socket, of which one has left and returned.
recorder_command='sched record' start_recorder recorded -m 1M
offline 63
online 63
sync_recorders
percore sched latency --json -m 1M -- sh -ec "for cpu in 0 31 32 63; do $BIN/wakes 5 \$cpu; done" \
	>live.json
stop_recorders
