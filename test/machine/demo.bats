#!/usr/bin/env bats
# The demo on a machine that has only cgroup v2.

load helpers

teardown() { :; }

@test "the demo gets the cgroups for its brake from systemd, and leaves none behind" {
  run iogate demo brake
  [[ $output == *'ok      brake: '* ]]
  wait_until refute compgen -G '/sys/fs/cgroup/system.slice/run-*.scope'
}
