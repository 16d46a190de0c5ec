# shellcheck shell=dash disable=SC2094 # report and script are subcommands, and are not read
# A module and a BPF program are loaded during a recording, and are gone before the report.
crypto=$(echo "$KERNEL"/lib/modules/*/kernel/crypto)
insmod "$crypto/af_alg.ko"
insmod "$crypto/algif_hash.ko"
percore record -e cpu-clock -F 200 -- sh -ec "insmod $crypto/wp512.ko; $BIN/late_code"
rmmod wp512 algif_hash af_alg
percore report --stdio --sort dso,sym >report
percore script -F ip,sym,dso >script
percore archive
