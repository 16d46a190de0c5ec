# shellcheck shell=dash
# With 8 CPUs, top adds up the lanes' tables in two groups. CPUs 2 and 5 take no faults of ours.
# shellcheck disable=SC2016
percore top --json -z -d 0.5 -g -E 9999 -e page-faults:u -c 1 -m 1M -s cpu,sym -- \
	sh -c 'for cpu in 0 1 3 4 6 7; do "$BIN/faults" $((100 + cpu)) $cpu & done; wait' >top.json
