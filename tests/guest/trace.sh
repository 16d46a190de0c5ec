# shellcheck shell=dash
# System calls by the guest's own numbers: live, and in a recording for the host to read.
percore trace -s --json -o summary "$BIN/syscalls" family
percore trace -o lines "$BIN/syscalls" flags
percore trace record "$BIN/syscalls" flags
