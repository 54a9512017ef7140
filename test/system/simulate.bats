#!/usr/bin/env bats

bats_require_minimum_version 1.5.0

@test "simulate compares four contenders and gives their series" {
  iogate simulate --scenario bench-steady --json >"$BATS_TEST_TMPDIR/out"
  jq -e '[.contenders[].name] == ["stock", "licences", "iogate", "oracle"]
    and .contenders[2].makespan < .contenders[0].makespan / 2
    and (.contenders[2].series | length) > 50' "$BATS_TEST_TMPDIR/out"
}

@test "simulate replays a compressed trace" {
  for job in 1 2 3; do
    echo "$job $job 0 100 2 -1 -1 2 -1 -1 1 1 1 -1 -1 1 -1 -1"
  done | gzip >"$BATS_TEST_TMPDIR/trace.swf.gz"
  iogate simulate --trace "$BATS_TEST_TMPDIR/trace.swf.gz" --io-users 0 --cores 2 --json |
    jq -e '.jobs == 3 and all(.contenders[]; .makespan > 300 and .makespan < 315)'
}

@test "simulate tells bad usage from bad input" {
  run -2 iogate simulate --cores 0
  [[ $output == *"--cores must be from 1"* ]]
  run -1 iogate simulate --scenario nonesuch
  [[ $output == *"choose from steady"* ]]
}
