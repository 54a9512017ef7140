#!/usr/bin/env bats
# Monitor=cgroup, on whichever hierarchies this machine has. The groups are made below the test's.

load helpers
load monitor

# group_make CONTROLLER: in that v1 hierarchy or, given "", in the unified one. Sets $group to its
# name and $folder to its path.
group_make() {
  local mount own
  if [[ $1 ]]; then
    mount=$(findmnt -nfo TARGET -t cgroup -O "$1") || skip "no cgroup v1 hierarchy for $1"
  else
    mount=$(findmnt -nfo TARGET -t cgroup2) || skip "no cgroup v2 hierarchy"
    [[ $(<"$mount/cgroup.controllers") ]] || skip "libcgroup sees no hierarchy without controllers"
  fi
  own=$(sed -En "s/^[0-9]+:${1:+([^:]*,)?$1(,[^:]*)?}://p" /proc/self/cgroup)
  group=${own%/}/iogate-test-$SRANDOM
  mkdir "$mount$group" || skip "cannot make a cgroup"
  folder=$mount$group
}

# in_group SCRIPT: runs it in the group, over and over.
in_group() {
  daemon_start service bash -c "echo \$\$ >$folder/cgroup.procs; while :; do $1; sleep 0.1; done"
}

teardown() {
  daemon_stop service KILL
  [[ -z ${folder-} ]] || wait_until rmdir "$folder"
  [[ -z ${disk_file-} ]] || rm "$disk_file"
  common_teardown
}

disk_file_make() {
  disk_file=$(mktemp -p /var/tmp)
  dd if=/dev/zero of="$disk_file" bs=1M count=4 oflag=direct status=none || skip "no direct IO"
  reader="dd if=$disk_file of=/dev/null bs=16k iflag=direct status=none"
}

# follows KEYS SCRIPT: the load is 0 while the group is empty, and more once SCRIPT runs in it.
follows() {
  configure "StorageName=se1 Slots=1 Monitor=cgroup Cgroup=$group $1" \
    "StorageName=gone Slots=1 Monitor=cgroup Cgroup=$group/none $1"
  monitor_start
  wait_until reads se1 0
  wait_until unknown gone 'no cgroup'
  in_group "$2"
  wait_until entry se1 '.load > 0'
}

@test "v1: CPU use" {
  group_make cpuacct
  follows 'CgroupLoad=cpu OptimalLoad=2' true
}

@test "v2: CPU use" {
  group_make ''
  follows 'CgroupLoad=cpu OptimalLoad=2' true
}

@test "v2: IO pressure" {
  group_make ''
  cat "$folder/io.pressure" || skip "no pressure stall information"
  disk_file_make
  follows OptimalLoad=0.2 "$reader"
}

@test "v1: block IO, which is unknown until it is counted" {
  group_make blkio
  disk_file_make
  configure "StorageName=se1 Slots=1 Monitor=cgroup Cgroup=$group OptimalThroughput=1M"
  monitor_start
  wait_until entry se1 '.load == 0 or (.problem | test("no block IO"))'
  # Kernels count only for a disk that has had a limit.
  echo "$(findmnt -nro MAJ:MIN -T "$disk_file") 1000000000" \
    >"$folder/blkio.throttle.read_bps_device" || skip "/var/tmp is not on a whole disk"
  in_group "$reader"
  wait_until entry se1 '.throughput > 1e5 and (.load - .throughput / 1e6 | fabs) < 1e-6'
}
