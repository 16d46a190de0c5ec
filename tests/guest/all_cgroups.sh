# shellcheck shell=dash
# Page faults in a cgroup that was there first, and in one that comes and goes meanwhile.
top=/sys/fs/cgroup
echo +pids >$top/cgroup.subtree_control
mkdir -p $top/old/inner
cat >work <<END
mkdir $top/new
sh -c 'echo \$\$ >$top/old/inner/cgroup.procs; exec $BIN/faults 30'
sh -c 'echo \$\$ >$top/new/cgroup.procs; exec $BIN/faults 50'
rmdir $top/new
END
faults='--all-cgroups -e page-faults -c 1'
# shellcheck disable=SC2086
{
	start_recorder last-moments $faults -a --overwrite -m 4M
	percore record -o followed $faults --follow=cpu sh -e work
	stop_recorders
	percore record -o command $faults sh -e work
}
rmdir $top/old/inner $top/old
