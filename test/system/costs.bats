#!/usr/bin/env bats
# Measured costs at the gate, for untagged jobs on a FUSE server.
# shellcheck disable=SC2016

load gate_helpers
load measuring
load slowfs

# start [CLUSTER_OPTION...]: the SE se1 has 4 slots, and its requests take 20 ms. Jobs of the script
# "work" note when they begin and cease to use it, and then compute.
start() {
  slowfs_mount se1 20 20
  truncate -s 100G store/big
  create_measured --nodes 1 --cpus 16 --sched batch_sched_delay=0 \
    --iogate "StorageName=se1 Default=yes Slots=4 Mount=$PWD/se1" "$@"
  cluster_boot
  monitor_start
  install -m 666 /dev/null events
  install /dev/stdin work <<'END'
#!/bin/bash
# work LABEL SECONDS_AFTERWARDS COMMAND...
echo "$EPOCHREALTIME start $1 1" >>events
"${@:3}"
echo "$EPOCHREALTIME end $1 1" >>events
sleep "$2"
END
}

READ='dd if=se1/big of=/dev/null bs=64k status=none'
LOOK='perl -e "stat q(se1/big) for 1..100"'

has_learned() { audited "any(.top_consumers[]; .name == \"$1\" and .learned != null)"; }
submit_learned() { await_learned "$@" && submit "$@"; }

@test "reads that end within a poll are seen in top, and limited in their second run" {
  start --iogate PollInterval=5 --iogate StaleAfter=30
  submit -a 1-16 --wrap "./work first 0 $READ count=50"
  shows_them() { iogate top --json --by user | jq -e '.users[0] | .streams > 1 and .requests_per_second > 50'; }
  wait_until shows_them
  wait_until has_learned wrap
  submit_learned -a 1-16 --wrap "./work second 0 $READ count=50"
  wait_until ended 16 second
  # A job's start-up is part of its life, so it costs a little under one slot.
  (($(peak first) > 8 && $(peak second) <= 6))
}

@test "jobs that read as they start are paced then, and all run together afterwards" {
  start
  submit -a 1-3 -J train --wrap "./work first 10 $READ count=50"
  wait_until has_learned train
  submit_learned -a 1-16 -J train --wrap "./work second 600 $READ count=50"
  wait_until ended 16 second
  (($(peak second) <= 8))
  wait_until se_is se1 '.running == 16 and .slots_used < 0.5'
}

@test "look-ups are held by the load on the metadata resource, and reads are not" {
  load_set mds 0.1
  start --iogate "ResourceName=mds MetadataOf=se1 Slots=8 $(load_source mds)"
  submit -a 1-3 -J list --wrap "$LOOK"
  submit -a 1-3 -J skim --wrap "$READ count=100"
  wait_until has_learned list
  wait_until has_learned skim
  load_set mds 5
  is_overloaded() { iogate status --json | jq -e '.resources[0].state == "overloaded"'; }
  wait_until is_overloaded
  held=$(submit -J list --wrap "$LOOK")
  wait_until reason_matches "$held" '^iogate: mds load'
  wait_until job_is "$(submit -J skim --wrap "$READ count=100")" COMPLETED
  load_set mds 0.1
  wait_until job_is "$held" COMPLETED
}
