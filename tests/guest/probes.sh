# shellcheck shell=dash
# Probes of the kernel, beside a stranger who hits them too; and a uprobe in a cgroup and across
# hotplug.
cp "$BIN/probed" probed
./probed naps 100000 &
stranger=$!
percore stat -j -o counts -e 'kprobe:hrtimer_nanosleep,kretprobe:hrtimer_nanosleep,kprobe:do_nanosl*' \
	./probed naps 5
percore record -o kernel -e kprobe:hrtimer_nanosleep,kretprobe:hrtimer_nanosleep ./probed naps 1
percore latency --json kprobe:hrtimer_nanosleep ./probed naps 5 >calls.json
kill $stranger
for function in do_int3 hrtimer_nanoslep; do
	percore stat -e kprobe:$function true 2>>refusals || true
done

group=/sys/fs/cgroup/probed
mkdir $group
percore latency --json -G probed ./probed:step -- \
	sh -c "./probed calls 3; echo 0 >$group/cgroup.procs; ./probed calls 7" >cgroup.json
rmdir $group

start_recorder hotplug -a -e uprobe:./probed:step
taskset -c 1 ./probed calls 10
offline 1
sync_recorders
online 1
wait_for has_gaps hotplug 1
taskset -c 1 ./probed calls 20
stop_recorders
