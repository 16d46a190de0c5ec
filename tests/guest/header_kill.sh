# shellcheck shell=dash
# A CPU that comes online has the header rewritten. Each recorder is killed within that: half way
# through its second write, which is the new header, or at the rename that would put it in place.
[ -x "$BIN/percore-faulty" ] || exit 0
mkdir faulty
ln -s "$BIN/percore-faulty" faulty/percore
offline 2
faults='-a -N -e page-faults:u -c 1'
# shellcheck disable=SC2034,SC2086
{
	launcher="env PATH=$PWD/faulty FAULT_KILL=1 FAULT_AT=write FAULT_AFTER=1"
	start_recorder directory $faults
	start_recorder single $faults --single-file
	launcher="env PATH=$PWD/faulty FAULT_KILL=1 FAULT_AT=renameat"
	start_recorder compressed $faults -z
}
"$BIN/faults" 100 1

has_touches() {
	[ "$(percore script -i "$1" -F ip,sym 2>/dev/null | grep -c touch_pages)" = 100 ]
}
for form in directory single compressed; do wait_for has_touches $form; done
online 2
# shellcheck disable=SC2154
for recorder in $recorders; do wait "${recorder#*:}" || echo $? >>statuses; done
