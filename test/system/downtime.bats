#!/usr/bin/env bats
# Overrides that combine, and closures that are planned.
# shellcheck disable=SC2016

load gate_helpers

local_time() { date -d "@$1" +%FT%T; }

@test "before a closure only jobs that end in time start, and the rest start after it" {
  gate_start Slots=8 0.2 --iogate "StorageName=se2 Slots=8"
  from=$(local_time $((EPOCHSECONDS + 600)))
  run -0 iogate override se1 --close --from "$from" --for 02:00:00 --reason disks
  [[ $output == "se1: to be closed from $from until "*': disks' ]]
  wait_until eval 'sbatch --test-only -t 60 --comment=IOWeight=1 --wrap true 2>&1 | grep -F "$from"'
  long=$(job long 600 IOWeight=1 -t 60)
  job unlimited 600 IOWeight=1
  job short 600 IOWeight=1 -t 5
  job computes 600 IOWeight=0 -t 60
  job elsewhere 600 'IOWeight=1; StorageElement=se2' -t 60
  wait_until started 3 'short|computes|elsewhere'
  wait_until held_number 2
  reason_matches "$long" "^iogate: se1 .*$from"
  iogate explain --json "$long" | jq -e ".expected_start == $(date -d "$from" +%s) + 7200"

  ctld_crash
  ctld_start
  wait_until held_number 2
  stays 2 started 0 'long|unlimited'
  [[ $(iogate override se1 --clear) == "Removed se1: to be closed from $from"* ]]
  wait_until started 2 'long|unlimited'

  from=$((EPOCHSECONDS + 7))
  iogate override se1 --close --from "$(local_time "$from")" --for 6s
  wait_until se_is se1 '.state == "closed"'
  job after 600 IOWeight=1 -t 1
  wait_until started 1 after
  is "$(start_times after) >= $from + 6"
}

@test "a closure holds untagged jobs that work on the SE, and no others" {
  mkdir -m 777 far near
  gate_start "Slots=8 Mount=$PWD/far" 0.2
  iogate override se1 --close
  wait_until se_is se1 '.state == "closed"'
  there=$(submit -D "$PWD/far" --wrap 'sleep 600')
  elsewhere=$(submit -D "$PWD/near" --wrap 'sleep 600')
  wait_until job_is "$elsewhere" RUNNING
  wait_until reason_matches "$there" '^iogate: se1 closed'
  iogate override se1 --clear
  wait_until job_is "$there" RUNNING
}

@test "a budget does not reopen a closed SE, which shows as closed" {
  gate_start Slots=8 0.2 --iogate Listen=9477
  iogate override se1 --close
  run -0 iogate override se1 --slots 2
  [[ $output == *'se1: closed by an admin'*'se1: budget set to 2'* ]]
  wait_until se_is se1 '.state == "closed" and .load_state == "underused" and .slots == 2'
  iogate status | grep -E '^se1 +closed'
  wait_until eval 'curl -s localhost:9477/metrics | grep "state=\"closed\"} 1"'
  jobs_of 3 io 600 IOWeight=1
  wait_until held_number 3
  iogate override se1 --open
  wait_until started 2 'io.'
  stays 2 held_number 1
}

@test "a closed SE that is taken out of iogate.conf is warned of" {
  gate_start Slots=8 0.2 --iogate "StorageName=se2 Slots=8"
  iogate override se2 --close
  sed -i /StorageName=se2/d "$(dirname "$SLURM_CONF")/iogate.conf"
  iogate check --offline | grep '^warning .*se2 is closed'
  ctld_reconfigure
  wait_until logged slurmctld 'se2 is closed, but'
  iogate override se2 --clear
  run -0 iogate check --offline
  [[ $output != *se2* ]]
}

@test "a time that cannot be meant is refused" {
  gate_create Slots=8
  run -1 iogate override se1 --close --from 2001-01-01
  [[ $output == *'has passed'* ]]
  run -1 iogate override se1 --close --from 2999-02-31
  run -1 iogate override se1 --close --for soon
  run -2 iogate override se1 --open --from tomorrow
}
