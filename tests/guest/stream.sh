# shellcheck shell=dash
# A stream is printed while it arrives, though one CPU is late and another leaves.
has_printed() {
	[ "$(grep -c touch_pages printed)" -ge "$1" ]
}

offline 3
mkfifo "/tmp/stream.$$"
: >printed
tee saved <"/tmp/stream.$$" | percore script -i - -F comm,cpu,ip,sym >printed 2>reader.log &
reader=$!
exec 7>"/tmp/stream.$$"
start_recorder piped -a -N -e page-faults:u -c 1 -o /dev/fd/7
exec 7>&-
"$BIN/faults" 100 2
offline 2
wait_for has_printed 100
online 3
sync_recorders
"$BIN/faults" 200 3
wait_for has_printed 300
stop_recorders
wait $reader
