# shellcheck shell=dash
# Probes of the kernel in stat and record, beside a stranger who hits them too; and probes in a cgroup.
cp "$BIN/probed" probed
./probed naps 100000 &
stranger=$!
both=kprobe:hrtimer_nanosleep,kretprobe:hrtimer_nanosleep
percore stat -j -o counts -e "$both,kprobe:do_nanosl*" ./probed naps 5
percore record -o kernel -e $both ./probed naps 1
kill $stranger
for function in do_int3 hrtimer_nanoslep; do
	percore stat -e kprobe:$function true 2>>refusals || true
done

# The kernel gives new cgroups their part for perf events only once some controller is enabled.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
group=/sys/fs/cgroup/probed
mkdir $group
percore latency --json -G probed ./probed:step -- \
	sh -c "./probed calls 3; echo 0 >$group/cgroup.procs; ./probed calls 7" >cgroup.json
rmdir $group
