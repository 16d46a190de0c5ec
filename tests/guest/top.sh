# shellcheck shell=dash
shows() {
	tail -n 2 top.json | grep -q "\"cpu\":1,\"socket\":0,\"online\":$1"
}

refreshed_since() {
	[ "$(wc -l <top.json)" -ge $(($1 + 3)) ]
}

percore top --json -z -d 0.3 -e page-faults:u -c 1 -s cpu,sym --keep comm=faults >top.json &
top=$!
wait_for shows true
"$BIN/faults" 300 1
offline 1
wait_for shows false
online 1
wait_for refreshed_since "$(wc -l <top.json)"
"$BIN/faults" 500 1
kill $top
wait $top || true
