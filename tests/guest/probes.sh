# shellcheck shell=dash
# Probes of the kernel, beside a stranger who hits them too; and a uprobe across hotplug.
cp "$BIN/probed" probed
./probed naps 100000 &
stranger=$!
percore latency --json kprobe:hrtimer_nanosleep ./probed naps 5 >calls.json
kill $stranger

start_recorder hotplug -N -a -e uprobe:./probed:step
taskset -c 1 ./probed calls 10
offline 1
sync_recorders
online 1
wait_for has_gaps hotplug 1
taskset -c 1 ./probed calls 20
stop_recorders
