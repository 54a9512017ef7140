#!/usr/bin/env bats
# setups: select
# With the select wrapper alone, even the status comes from StateDir.

load gate_helpers

STATE=$CLUSTER_DIR/mounted

teardown() {
  # The end of the FUSE daemon fails every call that waits for it.
  daemon_stop bindfs KILL
  umount --lazy "$STATE" 2>/dev/null || true
  common_teardown
}

# A gate that holds the jobs io1 and io2, with its StateDir on a FUSE mount.
start_on_fuse() {
  mkdir "$STATE"
  daemon_start bindfs bindfs -f "$CLUSTER_DIR/state" "$STATE"
  wait_until -t 10 mountpoint -q "$STATE"
  gate_start Slots=8 1.5 --iogate "StateDir=$STATE"
  jobs_of 2 io 600 IOWeight=1
  wait_until held_number 2
}

hang() { daemon_signal bindfs STOP; }

# ends STATUS ARGUMENT...: iogate ends by itself with that status.
ends() { run "-$1" timeout -s KILL 60 iogate "${@:2}"; }
names_hang() { [[ $output == *"StateDir $STATE hangs"* ]]; }

@test "with an enforcing gate and a hung StateDir, each command ends and names the cause" {
  [[ -c /dev/fuse ]] || skip 'this machine has no FUSE'
  start_on_fuse
  hang
  # The controller has not read this yet, so it still enforces.
  cluster_set SchedulerParameters=iogate_mode=off
  ends 1 release-all
  names_hang
  [[ $output == *'set iogate_mode=off'* ]]
  ends 1 override se1 --open
  names_hang
  ends 1 override
  names_hang
  ends 1 check
  names_hang
  ends 0 explain "$(squeue -h -n io1 -o %i)"
  names_hang
  [[ $output == *'IO weight 1'* ]]
  ends 1 status
  names_hang

  # An order that failed does not take effect when the mount comes back.
  daemon_signal bindfs CONT
  ends 0 override --json
  jq -e '.overrides == [] and .released_at == null' <<<"$output"
}

@test "release-all needs no StateDir once the gate is off" {
  [[ -c /dev/fuse ]] || skip 'this machine has no FUSE'
  start_on_fuse
  hang
  cluster_set SchedulerParameters=iogate_mode=off
  ctld_reconfigure
  ends 0 release-all
  [[ $output == *warning:* ]]
  names_hang
  wait_until started 2 'io.'
}

@test "release-all needs no StateDir once the plugins are gone" {
  [[ -c /dev/fuse ]] || skip 'this machine has no FUSE'
  start_on_fuse
  ctld_stop
  hang
  cluster_use stock
  ctld_start
  held_number 2
  ends 0 release-all
  [[ $output == *warning:*'Released 2 held jobs'* ]]
  names_hang
  wait_until started 2 'io.'
}

@test "a FIFO in place of the overrides blocks no command, and check names it" {
  gate_start Slots=8 1.5
  jobs_of 2 io 600 IOWeight=1 --array=1-2
  wait_until held_number 4
  highest=$(squeue -h -n io2 -o %F | sort -u)
  mkfifo "$CLUSTER_DIR/state/overrides.json"
  ends 1 override se1 --close
  [[ $output == *overrides.json*'not a regular file'* ]]
  ends 1 release-all
  [[ $output == *overrides.json*'remove the file'* ]]
  ends 0 check
  [[ $output == *'has a FIFO, overrides.json'* ]]

  # The commands that gave up have left no lock behind.
  rm "$CLUSTER_DIR/state/overrides.json"
  ends 0 release-all
  wait_until started 4 'io.'
  iogate override --json | jq -e ".released_through == $highest"
}
