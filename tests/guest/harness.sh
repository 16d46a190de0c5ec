# shellcheck shell=dash
uname -m >machine
cat /sys/devices/system/cpu/online >before
offline 1
cat /sys/devices/system/cpu/online >after
"$BIN/faults" 10
percore help >usage
