# shellcheck shell=dash
# Three runtimes have the same pid, one after another. The second lists nothing.
cat >in_turn.sh <<'END'
set -f
for steps in 'open 0=f_first 0*100' '0= 0*200' 'open 1=f_third 0= 1*300 0*50'; do
	echo 20000 >/proc/sys/kernel/ns_last_pid
	"$BIN/lives" "$1" anon $steps pause pause
	sleep 0.2
done
END
for kind in map dump; do
	percore record -e page-faults:u -c 1 -m 128 -o $kind.data sh in_turn.sh $kind
	rm -f /tmp/perf-20001.map jit-20001.dump
	percore top --json -z -d 0.05 -E 9999 -e page-faults:u -c 1 -m 128 sh in_turn.sh $kind >$kind.json
	rm -f /tmp/perf-20001.map jit-20001.dump
done
