#!/usr/bin/env bats
# The demo on a machine that has only cgroup v2.

load helpers

teardown() { :; }

@test "the demo gets the cgroups for its brake from systemd, and leaves none behind" {
  # Bats would wait for whatever inherits its descriptors.
  timeout 900 iogate demo brake </dev/null >"$BATS_TEST_TMPDIR/out" 2>&1 3>&- || true
  cat "$BATS_TEST_TMPDIR/out"
  grep -q 'ok      brake: ' "$BATS_TEST_TMPDIR/out"
  wait_until refute compgen -G '/sys/fs/cgroup/system.slice/run-*.scope'
}
