# shellcheck shell=dash
# Known numbers of wake-ups, on CPUs that come and go and in cgroups that do. CPU 3 starts offline.
top=/sys/fs/cgroup
echo +pids >$top/cgroup.subtree_control
mkdir -p $top/shop/db
offline 3
recorder_command='sched record' start_recorder recorded -N -m 1M
: >live.json
percore sched latency -a -m 1M --comms sleeper0,sleeper2,sleeper3 --json -I 100 >live.json &
live=$!
mkfifo /tmp/sched.stop

gaps() { grep -c '"gap_ns":[1-9]' live.json || true; }
has_more_lines() { [ "$(wc -l <live.json)" -gt "$1" ]; }
has_more_gaps() { [ "$(gaps)" -gt "$1" ]; }
# Returns once both are watching the CPU. The gap before may reach into a later interval.
bring_up() {
	lines=$(wc -l <live.json)
	wait_for has_more_lines $((lines + 2))
	before=$(gaps)
	online "$1"
	sync_recorders
	wait_for has_more_gaps "$before"
}
in_cgroup() { sh -c 'echo $$ >"$1/cgroup.procs" && shift && exec "$@"' sh "$@"; }

bring_up 3
"$BIN/wakes" 6 3
offline 2 3
"$BIN/wakes" 4 0
bring_up 2
bring_up 3

percore sched latency -m 1M -G shop --by cgroup --json -- \
	sh -c 'touch /tmp/sched.ready; cat /tmp/sched.stop' >cgroups.json &
chosen=$!
wait_for test -e /tmp/sched.ready
in_cgroup $top/shop/db "$BIN/wakes" 5 2
mkdir $top/shop/new
in_cgroup $top/shop/new "$BIN/wakes" 7 3
rmdir $top/shop/new
: >/tmp/sched.stop
wait $chosen
kill $live
wait $live || true
stop_recorders
rmdir $top/shop/db $top/shop
