# shellcheck shell=dash
# Three runtimes have the same pid, one after another. The second lists nothing.
cat >in_turn.sh <<'END'
set -f
sleep 0.5
for steps in 'open 0=f_first 0*100' '0= 0*200' 'open 1=f_third 0= 1*300 0*50'; do
	echo 20000 >/proc/sys/kernel/ns_last_pid
	"$BIN/lives" "$1" anon $steps pause pause
	sleep 0.2
done
END
# A thread that percore starts may take the pid first, and then the run is of no use.
with_one_pid() {
	output=$1
	shift
	for _ in 1 2 3 4 5 6 7 8; do
		rm -f pids /tmp/perf-2000?.map jit-2000?.dump
		percore "$@" >"$output"
		[ "$(sort -u pids)" != 20001 ] || break
	done
	cat pids >>all_pids
	rm -f /tmp/perf-20001.map jit-20001.dump
}
for kind in map dump; do
	with_one_pid /dev/null record -e page-faults:u -c 1 -m 128 -o $kind.data sh in_turn.sh $kind
	with_one_pid $kind.json top --json -z -d 0.05 -E 9999 -e page-faults:u -c 1 -m 128 sh in_turn.sh $kind
done
