#!/usr/bin/env bats

load helpers

@test "the self-test passes on this Slurm" {
  iogate selftest --json | jq -e '.ok and (.checks | length) == 14'
}

@test "the self-test fails if the plugins hold nothing" {
  cp -a "$CLUSTER_ROOT/prefix/." /tmp/broken.$$
  rm "$(find /tmp/broken.$$ -name libiogate-gate.so)"
  sed -i 's/-t 30/-t 2/g' /tmp/broken.$$/share/iogate/selftest.sh
  run /tmp/broken.$$/bin/iogate selftest
  rm -r /tmp/broken.$$
  [[ $status == 1 && $output == *'FAILED bb: tagged jobs are held'* ]]
}
