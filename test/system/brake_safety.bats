#!/usr/bin/env bats
# The brake under cgroup v1 harms no job that reads from a collapsed FUSE file system.

load helpers
load measuring
load job_service
load braking

setup() {
  common_setup
  cluster_create --nodes 1 --iogate JobService=127.0.0.1:7700 --iogate PollInterval=0.5 \
    --iogate Learn=no --iogate "StorageName=se1 Default=yes Slots=1 Mount=$PWD/slow Brake=yes"
  use_v1
  plug_in service=127.0.0.1:7700
  slowfs_start
  cluster_boot
  service_start
}

@test "a crawling job is slowed, and none of its calls fails" { check_no_call_fails; }

@test "a suspend stands, and scancel and requeue work on a paused job" {
  check_suspend_cancel_and_requeue
}

@test "a job is back at full speed whatever dies on its node" { check_deaths_on_the_node; }

@test "every pause ends when the service hangs or is killed" {
  check_service_away monitor_pause
  monitor_resume
  check_service_away monitor_kill
}
