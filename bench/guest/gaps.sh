# shellcheck shell=dash
# Takes CPU 3 down and up $ROUNDS times under a system-wide recording.
start_recorder gaps -a -N -F 99
sleep 2
for _ in $(seq "$ROUNDS"); do
	offline 3
	sleep 0.2
	online 3
	sleep 0.3
done
stop_recorders
