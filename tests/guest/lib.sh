# shellcheck shell=dash
# Functions that every guest script can call. They change the kernel's state: never run them
# outside a guest.
cpus=/sys/devices/system/cpu

offline() {
	for cpu; do echo 0 >"$cpus/cpu$cpu/online"; done
}

online() {
	for cpu; do echo 1 >"$cpus/cpu$cpu/online"; done
}

# wait_for COMMAND...: until it succeeds, for at most a minute or so.
wait_for() {
	tries=0
	until "$@"; do
		tries=$((tries + 1))
		[ $tries -lt 1200 ] || { echo "timed out waiting for: $*" >&2 && return 1; }
		sleep 0.05
	done
}

# Undoes what the script before may have left.
reset_machine() {
	{ echo on >$cpus/smt/control; } 2>/dev/null
	for file in "$cpus"/cpu[0-9]*/online; do echo 1 >"$file"; done
	echo 2 >/proc/sys/kernel/perf_event_paranoid
}
