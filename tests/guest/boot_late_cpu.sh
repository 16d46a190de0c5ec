# shellcheck shell=dash
# CPU 3 is offline when each recorder starts. 300 faults are taken on it once it is up.
offline 3
mkfifo /tmp/late.go
sh -c "read -r _ </tmp/late.go; $BIN/faults 300 3" &
target=$!
start_recorder system -a -e page-faults -c 1
start_recorder only3 -C 3 -e page-faults -c 1
start_recorder attached -p $target -e page-faults -c 1
percore record -o command -e page-faults -c 1 -- \
	sh -c "echo 1 >/sys/devices/system/cpu/cpu3/online; sleep 0.3; exec $BIN/faults 50 3"
sync_recorders
echo >/tmp/late.go
wait $target
stop_recorders
