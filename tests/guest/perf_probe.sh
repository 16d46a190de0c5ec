# shellcheck shell=dash
# perf's probes stay in tracefs until they are removed, so they are made only in a guest.
cp "$BIN/probed" probed
perf probe -x probed -a nap -a nap%return -a descend -a descend%return
perf record --no-bpf-event -e 'probe_probed:*' ./probed naps 5 deep 10
perf probe -d 'probe_probed:*'
