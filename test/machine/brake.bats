#!/usr/bin/env bats
# The brake under cgroup v2, with copies from the kernel's own NFS server.
# shellcheck disable=SC2016

load helpers

setup_file() {
  nfs_start
  site_start Learn=no 'StorageName=se1 Default=yes Slots=1 Mount=/nfs Brake=yes'
  head -c 8M /dev/urandom >/export/random
  truncate -s 100G /export/input{1..3}
}

teardown_file() {
  site_stop
  nfs_stop
}

freshly_frozen() { wait_until -t 120 is_thawed "$1" && wait_until -t 120 is_frozen "$1"; }
reader() { submit --wrap "dd if=/nfs/input$1 of=/dev/null bs=256k iflag=direct"; }
was_paused() { iogate audit --jobs --json | jq -e 'any(.jobs[]; .paused_seconds > 1)'; }

@test "NFS copies keep their checksums" {
  nfs_throttle 4mbit
  for n in 1 2 3; do
    submit --wrap "dd if=/nfs/random of=/nfs/copy$n bs=256k iflag=direct"
  done
  wait_until -t 400 jobs_number 0
  for n in 1 2 3; do cmp /export/random "/export/copy$n"; done
  wait_until was_paused
}

@test "a suspend stands, scancel works, and a pause ends when the service is killed" {
  nfs_throttle 4mbit
  first=$(reader 1) second=$(reader 2) third=$(reader 3)
  freshly_frozen "$third"
  scontrol suspend "$third"
  sleep 4
  stays 10 is_frozen "$third"
  scontrol resume "$third"
  freshly_frozen "$second"
  scancel "$second"
  wait_until -t 25 job_is "$second" CANCELLED
  freshly_frozen "$first"
  systemctl kill -s KILL iogate-monitor
  systemctl stop iogate-monitor
  wait_until -t 10 is_thawed "$first"
  stays 8 is_thawed "$first"
}
