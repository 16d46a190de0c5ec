# shellcheck shell=dash disable=SC2154
# One CPU, a socket and the SMT siblings each go and return. CPU 1 is offline at the start.
mkfifo /tmp/faults.ask /tmp/faults.done
offline 1
sh -c "while read -r words; do $BIN/faults \$words; echo; done" \
	<>/tmp/faults.ask 1<>/tmp/faults.done &
target=$!
fault() {
	sync_recorders
	echo "$1 $2" >/tmp/faults.ask
	read -r _ </tmp/faults.done
	sync_recorders
}
start_recorder system -a -e page-faults -c 1
start_recorder single -a -e page-faults -c 1 --single-file --threads=package
start_recorder attached -p $target -e page-faults -c 1
fault 1 3

online 1
fault 2 1
offline 1
online 1
fault 20 1

offline 2 3
fault 4 0
online 2 3
fault 8 2
fault 30 3

echo off >/sys/devices/system/cpu/smt/control
fault 40 2
echo on >/sys/devices/system/cpu/smt/control
fault 200 1
fault 400 3

# The lanes are back on their CPUs. One that was moved for being slow returns by itself.
lanes_are_pinned() {
	for task in /proc/"$1"/task/*; do
		read -r name <"$task/comm"
		case $name in
		percore/*) grep -q "Cpus_allowed_list:.${name#*/}$" "$task/status" || return 1 ;;
		esac
	done
}
first=${recorders# system:}
wait_for lanes_are_pinned "${first%% *}"

offline 3
stop_recorders
kill $target
