#!/usr/bin/env bats
# setups: bb select

load gate_helpers

@test "a hung or killed monitor leaves the fallback budget, and the gate says so" {
  gate_start 'Slots=8 FallbackSlots=2' 1.5 --iogate StaleAfter=3
  jobs_of 4 io 600 IOWeight=1
  monitor_pause
  wait_until started 2 'io.'
  wait_until se_is se1 '.state == "unknown" and .slots == 2 and (.note | test("fallback.*stale"))'
  wait_until held_number 2
  [[ $(squeue -h -t PD -o %r | sort -u) == 'iogate: se1 slots in use (load unknown, fallback budget)' ]]
  wait_until figures_match "$(squeue -h -t PD -o %i | tail -n 1)" '^iogate: se1 slots 2 \+ 1 > 2 '
  wait_until logged slurmctld 'se1 is unknown.*fallback budget'
  monitor_resume
  wait_until se_is se1 '.state == "overloaded"'
  finish io1
  stays 1 started 2 'io.'
  monitor_kill
  wait_until started 3 'io.'
  [[ $(peak 'io.') == 2 ]]
}

@test "restart and reconfigure rebuild the counts, and a running job's cost stays fixed" {
  gate_start Slots=3 0.7
  big=$(job big 600 IOWeight=1 -c2)
  free=$(job free 600 '')
  jobs_of 3 io 600 IOWeight=1
  wait_until started 3 '.*'
  scontrol update JobId="$big" Comment=IOWeight=0
  scontrol update JobId="$free" Comment=IOWeight=1
  for disturb in true ctld_reconfigure ctld_restart; do
    $disturb
    wait_until se_is se1 '.slots_used == 3 and .running == 2 and .held == 2'
    stays 1 started 3 '.*'
  done
  gate_set "StorageName=se1 Slots=4 $(load_source se1)"
  ctld_reconfigure
  wait_until started 1 io2
  cluster_set SchedulerParameters=iogate_low=0.2,iogate_high=0.5
  ctld_reconfigure
  wait_until se_is se1 '.state == "overloaded" and .slots_used == 4'
}

@test "a bad configuration is logged, and the last good one stays" {
  gate_start Slots=8 1.5
  gate_set "StorageName=se1 Slots=many"
  ctld_reconfigure
  wait_until logged slurmctld 'error: iogate: .*iogate.conf:4: Slots=many must be a number.*last good'
  id=$(job io 600 IOWeight=1)
  wait_until figures_match "$id" 'se1 load 1.50'

  gate_set "StorageName=se1 Slots=8 $(load_source se1)"
  cluster_set SchedulerParameters=iogate_hihg=2
  ctld_reconfigure
  wait_until logged slurmctld 'slurm.conf: SchedulerParameters: unknown key iogate_hihg'
  stays 1 started 0 io

  # With no good configuration, the gate is open.
  ctld_restart
  wait_until logged slurmctld 'iogate_hihg.*the gate is open'
  wait_until started 1 io
  cluster_unset SchedulerParameters
  ctld_reconfigure
  wait_until se_is se1 '.slots_used == 1'
}

@test "observe mode reports without holding, and off lets go" {
  gate_start Slots=8 1.5 --nodes 1 --cpus 2
  jobs_of 3 io 600 IOWeight=1
  wait_until held_number 3
  cluster_set SchedulerParameters=iogate_mode=observe
  ctld_reconfigure
  wait_until started 2 'io.'
  wait_until se_is se1 '.held == 1 and .slots_used == 2'
  held_number 0
  [[ $(iogate override se1 --user user1 --slots 1 2>&1) == *'hold nothing while iogate_mode is observe'* ]]
  [[ $(iogate explain "$(squeue -h -n io3 -o %i)") == *'would hold it. iogate: se1 load 1.50'* ]]
  # The first two may have started while the gate was still changing its mode.
  counted=$(iogate status --json | jq '.storage[0].would_hold')
  job io4 600 IOWeight=1
  finish io2
  wait_until started 1 io3
  wait_until se_is se1 ".would_hold == $counted + 1 and .held == 1 and .slots_used == 2"

  cluster_set SchedulerParameters=iogate_mode=enforce
  ctld_reconfigure
  wait_until held_number 1
  cluster_set SchedulerParameters=iogate_mode=off
  ctld_reconfigure
  finish io1
  wait_until started 1 io4
  job bad 1 IOWeight=7
}

@test "release-all frees the held jobs and no others, with the gate running and after it is gone" {
  gate_start Slots=8 1.5
  job first 1 IOWeight=1 --array=1-3
  user_held=$(job user_held 1 IOWeight=1 --hold)
  wait_until held_number 3
  run ! as_user user1 iogate release-all
  iogate release-all
  wait_until started 3 first

  job array 1 IOWeight=1 --array=1-9:4%2
  job array 1 IOWeight=1 --array=1,2,7
  nice=$(job nice 600 IOWeight=1 --nice=50)
  wait_until held_number 7
  ctld_stop
  cluster_use stock
  ctld_start
  held_number 7
  [[ $(iogate release-all --json | jq .released) == 3 ]]
  wait_until started 7 'array|nice'
  [[ $(job_field "$nice" Nice) == 50 ]]
  reason_matches "$user_held" '^JobHeldUser$'
}

@test "an admin closes an SE, opens it and sets its budget for a time, without a reconfigure" {
  gate_start Slots=2 0.7
  run ! as_user user1 iogate override se1 --open
  iogate override se1 --close --reason 'disk swap'
  wait_until se_is se1 '.note == "closed by an admin: disk swap"'
  jobs_of 5 io 600 IOWeight=1
  wait_until held_number 5
  [[ $(squeue -h -o %r | sort -u) == 'iogate: se1 closed by an admin' ]]
  load_set se1 1.5
  iogate override se1 --open
  wait_until started 2 'io.'
  load_set se1 0.7
  iogate override se1 --slots 3 --for 8s
  wait_until started 3 'io.'
  expired() { [[ $(iogate override) == 'se1: opened by an admin' ]]; }
  wait_until expired
  wait_until se_is se1 '.slots == 2'
}
