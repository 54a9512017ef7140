#!/usr/bin/env bats
# The brake under cgroup v2, with the kernel's own NFS server and a collapsed FUSE file system.
# shellcheck disable=SC2016

load helpers

export PACE=4

setup_file() {
  nfs_start /nfs
  cd /tmp || return
  PROGRAMS=/mnt/programs slowfs_start
  site_start Learn=no 'StorageName=se1 Default=yes Slots=1 Mount=/nfs,/tmp/slow Brake=yes'
  head -c 8M /dev/urandom >/export/random
}

teardown_file() {
  site_stop
  nfs_stop /nfs
  cd /tmp && slowfs_stop
}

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

@test "a crawling job is slowed, and none of its calls fails" { check_no_call_fails; }

@test "a suspend stands, and scancel and requeue work on a paused job" {
  check_suspend_cancel_and_requeue
}

@test "a job is back at full speed whatever dies on its node" { check_deaths_on_the_node; }

@test "every pause ends when the service is killed" {
  kill_monitor() { systemctl kill -s KILL iogate-monitor && systemctl stop iogate-monitor; }
  check_service_away kill_monitor
}
