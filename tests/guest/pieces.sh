# shellcheck shell=dash
# Each form of recording while a CPU leaves and returns; and an event that the kernel throttles.
faults='-a -N -e page-faults:u -c 1'
# shellcheck disable=SC2086
{
	start_recorder series $faults -z --single-file --switch-output
	start_recorder flight $faults --overwrite
	exec 7>stream
	start_recorder piped $faults -z -o /dev/fd/7
}
"$BIN/faults" 100 2
tell_recorder series snapshot
offline 2
sync_recorders
tell_recorder series snapshot
online 2
sync_recorders
"$BIN/faults" 200 2
stop_recorders

rate=/proc/sys/kernel/perf_event_max_sample_rate
usual=$(cat $rate)
echo 250 >$rate
percore record -N -o throttled -e cpu-clock -c 200000 "$BIN/spin" 200 2>throttled.log
echo "$usual" >$rate
