# shellcheck shell=dash disable=SC2034,SC2154
# A recorder that gets no uevents, as in a rootless container, and one that is stopped meanwhile.
echo -1 >/proc/sys/kernel/perf_event_paranoid
launcher='unshare -Urn'
start_recorder container -a -e page-faults -c 1
launcher=''
start_recorder stopped -a -e page-faults -c 1
kill -STOP $!
offline 2
online 2
# The kernel lets nobody read our maps from inside the namespace, so that one must see the exec.
wait_for has_gaps container 1

# This process starts on a CPU that the stopped recorder is not watching.
mkfifo /tmp/unheard.in /tmp/unheard.out
taskset -c 2 "$BIN/crowd" 3 0 </tmp/unheard.in >/tmp/unheard.out &
crowd=$!
exec 7>/tmp/unheard.in
read -r _ </tmp/unheard.out
sleep 0.3
kill -CONT "${recorders##*:}"

wait_for has_gaps stopped 1
has_read_crowd() {
	cat "$1"/data.cpu*.side | grep -q bin/crowd
}
wait_for has_read_crowd container
wait_for has_read_crowd stopped
exec 7>&-
wait $crowd
stop_recorders
