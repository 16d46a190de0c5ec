# shellcheck shell=dash
# One system-wide count while CPUs leave, return and arrive.
calls=syscalls:sys_enter_getsid

# shows CPU PATTERN: the latest interval has such a value for that CPU's clock.
shows() {
	grep "\"cpu\" : \"$1\".*cpu-clock" cpus.json | tail -n 1 | grep -q "\"counter-value\" : \"$2"
}

offline 3
percore stat -j -a -A -I 100 --summary -e "{cpu-clock,$calls}" -o cpus.json &
by_cpu=$!
percore stat -j -a --per-socket -I 100 -e "$calls" -o sockets.json &
by_socket=$!
wait_for shows 3 '<offline>'
wait_for grep -qs interval sockets.json
"$BIN"/puppet cpu 0 calls 1 cpu 1 calls 10 cpu 2 calls 100

# watched CPU: both counts have that CPU's events open again.
watched() {
	wait_for shows "$1" '[0-9]'
	wait_for sh -c "tail -n 1 sockets.json | grep -q 'aggregate-number\" : $2'"
}

for _ in 1 2; do
	offline 2
	wait_for shows 2 '<offline>'
	wait_for sh -c "tail -n 1 sockets.json | grep -q offline"
	online 2
	watched 2 1
	"$BIN"/puppet cpu 2 calls 1000
done
online 3
watched 3 2
# What was counted since the last interval must survive the offline, which breaks up the group.
"$BIN"/puppet cpu 3 calls 5000 cpu 1 calls 20
offline 1
wait_for shows 1 '<offline>'
kill $by_cpu $by_socket
wait $by_cpu $by_socket || true

# A task's counters follow it to a CPU that was offline when they were opened.
for hierarchy in full collected; do
	offline 1
	percore stat -j -I 100 --hierarchy=$hierarchy -e $calls -o $hierarchy.json \
		sh -c "echo 1 >/sys/devices/system/cpu/cpu1/online; $BIN/puppet cpu 1 calls 777 sleep 200"
done

# The time-stamp counter plays an uncore, and this script the driver that keeps its cpumask.
devices=/sys/bus/event_source/devices
mkdir -p devices/uncore_box/events
cat $devices/msr/type >devices/uncore_box/type
echo config=0 >devices/uncore_box/events/ticks
set_mask() {
	echo "$1" >mask
	mv mask devices/uncore_box/cpumask
}
more_intervals() {
	seen=$(wc -l <uncore.json)
	wait_for sh -c "[ \$(wc -l <uncore.json) -ge $((seen + 8)) ]"
}
set_mask 0,2
: >uncore.json
unshare -m sh -c "mount --bind devices $devices && exec percore stat -j -a -A -I 100 -e ticks -o uncore.json" &
uncore=$!
more_intervals
# CPU 0's counter lives on, as if the kernel had moved it. CPU 2's dies.
set_mask 1,3
offline 2
more_intervals
more_intervals
kill $uncore
wait $uncore || true
