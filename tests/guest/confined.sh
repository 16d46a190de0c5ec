# shellcheck shell=dash
# A recorder in a cpuset that lacks its target's CPU; a lane whose CPU a real-time task holds; and a
# plain user at the paranoia level that forbids everything.
mkdir /tmp/cgroup
unshare -m sh -ec "
	mount -t cgroup2 none /tmp/cgroup
	echo +cpuset >/tmp/cgroup/cgroup.subtree_control
	mkdir /tmp/cgroup/narrow
	echo 0 >/tmp/cgroup/narrow/cpuset.cpus
	mkfifo /tmp/confined.go
	sh -c 'read -r _ </tmp/confined.go; exec $BIN/faults 100 2' &
	percore record -o cgroup -a -e page-faults -c 1 -G narrow -- sh -c '$BIN/faults 7 0
		echo \$\$ >/tmp/cgroup/narrow/cgroup.procs; exec $BIN/faults 60 0'
	echo \$\$ >/tmp/cgroup/narrow/cgroup.procs
	percore record -o cpuset -e page-faults -c 1 -p \$! -- sh -c 'echo >/tmp/confined.go; sleep 600'"

runtime=$(cat /proc/sys/kernel/sched_rt_runtime_us)
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
# From Linux 6.12 on, other tasks get a share of each second by another route.
unshare -m sh -c 'mount -t debugfs none /sys/kernel/debug
	echo 0 >/sys/kernel/debug/sched/fair_server/cpu2/runtime' 2>/dev/null || true
start_recorder starved -C 2 -e cpu-clock -F 1000 -m 128K -g
lane=$(dirname "$(grep -lx percore/2 "/proc/$!"/task/*/comm)")
lane_is_on() {
	grep -q "Cpus_allowed_list:.$1\$" "$lane/status"
}
wait_for lane_is_on 2
taskset -c 2 chrt -f 50 "$BIN/spin" 600000 &
moved=yes
wait_for lane_is_on 0-1,3 || moved=no
kill $!
[ $moved = yes ]
stop_recorders
echo "$runtime" >/proc/sys/kernel/sched_rt_runtime_us || echo "real-time tasks stay unthrottled"

# The guest has two NUMA nodes.
# shellcheck disable=SC2016
percore record -o policies sh -c 'head -qn1 /proc/$PPID/task/*/numa_maps >recorder.policies
	head -n1 /proc/self/numa_maps >command.policies'

echo 3 >/proc/sys/kernel/perf_event_paranoid
/usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups percore record -o denied \
	touch ran 2>denied.log || echo $? >denied.status
