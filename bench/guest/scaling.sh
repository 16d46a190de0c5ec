# shellcheck shell=dash
# Every CPU takes $FAULTS page faults at once, each a sample, under each recorder in turn. perf stat
# counts percore's system calls and wake-ups, on an idle machine and then on the busy one.
options='-a -e page-faults -c 1 -m 32 -N'
cat >load <<END
for cpu in \$(seq 0 $(($(nproc) - 1))); do $BIN/faults $FAULTS \$cpu & done
wait
END

# shellcheck disable=SC2086
start_recorder percore $options -D -1
recorder=$!
count() {
	name=$1
	shift
	read -r start _ </proc/uptime
	perf stat -x, -o "$name" -e raw_syscalls:sys_enter,context-switches -p $recorder -- "$@"
	read -r end _ </proc/uptime
	printf '%s\n' "$start" "$end" >>"$name"
}
# The sweep of /proc, and the keeping of names, are over before anything is counted.
sleep "$SETTLE"
count idle sleep 4
count busy sh -c "tell() { echo \$1 >/tmp/percore.$$.ctl; read -r _ </tmp/percore.$$.ack; }
	tell enable; sh load; tell disable"
stop_recorders

# shellcheck disable=SC2086
perf record $options -B --no-bpf-event --synth=no -o perf sh load
# shellcheck disable=SC2086
perf record $options -B --no-bpf-event --synth=no -o threads --threads sh load
