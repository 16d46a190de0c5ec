# shellcheck shell=dash
# 64 CPUs, of which the last leaves and returns. A plain user has no locked memory of their own.
start_recorder system -a -e page-faults -c 1
offline 63
online 63
sync_recorders
for cpu in 0 31 32 63; do "$BIN/faults" 10 $cpu; done
stop_recorders
prlimit --memlock=0 /usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups \
	percore record -N -o plain -e page-faults -c 1 "$BIN/faults" 10 63
