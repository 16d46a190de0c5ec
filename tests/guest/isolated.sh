# shellcheck shell=dash
# The kernel isolates CPU 2, and keeps its tick off CPU 3.
start_recorder system -a -e page-faults -c 1
pid=$!
offline 3
online 3
sync_recorders
"$BIN/faults" 20 2
"$BIN/faults" 30 3
cat /sys/devices/system/cpu/nohz_full >nohz_full
grep -h Cpus_allowed_list "/proc/$pid"/task/*/status >allowed
stop_recorders
