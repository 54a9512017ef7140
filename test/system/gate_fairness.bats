#!/usr/bin/env bats
# setups: bb select

load gate_helpers

@test "holds, dependencies, begin times and eligible times are as on stock Slurm" {
  gate_start Slots=8 1.5
  before=$(job before 600 '')
  user_held=$(AS=user1 job user_held 600 IOWeight=1)
  admin_held=$(AS=user1 job admin_held 600 IOWeight=1)
  from_start=$(job from_start 600 IOWeight=1 --hold)
  after=$(job after 600 IOWeight=1 --dependency="afterok:$before")
  late=$(job late 600 IOWeight=1 --begin=now+1hour)
  plain=$(job plain 600 'see IOWeight=1; thanks')
  wait_until held_number 3
  times() { scontrol show job "$plain" | grep -Eo '(EligibleTime|AccrueTime|Priority|Comment)=.*'; }
  accrues() { [[ $(times) != *Unknown* ]]; }
  wait_until accrues
  first_times=$(times)
  as_user user1 scontrol hold "$user_held"
  scontrol hold "$admin_held"
  stays 2 held_number 1
  [[ $(times) == "$first_times" ]]

  load_set se1 0.7
  wait_until started 2 'before|plain'
  stays 1 started 2 '.*'
  reason_matches "$user_held" '^JobHeldUser$'
  reason_matches "$from_start" '^JobHeldUser$'
  reason_matches "$admin_held" '^JobHeldAdmin$'
  reason_matches "$after" '^Dependency$'
  reason_matches "$late" '^BeginTime$'
  run ! as_user user1 scontrol release "$admin_held"
  as_user user1 scontrol release "$user_held"
  finish before
  wait_until started 2 'user_held|after'
  [[ $(job_field "$plain" Comment) == 'see IOWeight=1; thanks' ]]
}

@test "a held job misses its deadline as any other does" {
  gate_start Slots=8 1.5
  id=$(job io 1 IOWeight=1 --time=1 --deadline="$(date -d '+68 seconds' +%FT%T)")
  wait_until held_number 1
  wait_until -t 30 job_is "$id" DEADLINE
}

@test "a heavy job among a stream of light ones starts, and one over the budget runs alone" {
  gate_start Slots=4 0.7
  job early 2 IOWeight=1 --array=1-4
  wait_until started 4 early
  COST=4 job heavy 1 IOWeight=1 -c4
  COST=6 job huge 1 IOWeight=1 -c6
  job later 1 IOWeight=1 --array=1-8
  wait_until ended 14 '.*'
  [[ $(start_order '.*' | tr ' ' '\n' | uniq | xargs) == 'early heavy huge later' ]]
  [[ $(peak '.*') == 6 && $(peak 'early|heavy|later') == 4 ]]
}

@test "after iogate_max_wait jobs trickle out of an overloaded SE, within its budget" {
  gate_start Slots=3 1.5 --sched iogate_max_wait=4
  submitted=$EPOCHREALTIME
  jobs_of 5 io 600 IOWeight=1
  wait_until started 3 'io.'
  stays 2 started 3 'io.'
  [[ $(start_order 'io.' | tr ' ' '\n' | sort | xargs) == 'io1 io2 io3' ]]
  is "$(start_times 'io.' | head -n 1) - $submitted >= 4"
  mapfile -t at < <(SLURM_TIME_FORMAT=%s squeue -h -t R -S S -o %S)
  is "${at[2]} - ${at[0]} >= 2"
}

@test "each SE has its own state, and files find theirs by prefix" {
  gate_start Slots=8 1.5 --iogate "StorageName=se2 Slots=1 High=2 Prefix=/cms $(load_source se2)"
  load_set se2 1.5
  wait_until se_is se2 '.state == "normal"'
  default=$(job default 600 IOWeight=1)
  job named 600 'IOWeight=1; StorageElement="SE2"'
  by_file=$(job by_file 600 'IOWeight=1; InputData="lfn:/cms/a.root"')
  wait_until started 1 named
  wait_until reason_matches "$default" '^iogate: se1 load'
  wait_until reason_matches "$by_file" '^iogate: se2 slots'
  finish named
  wait_until started 1 by_file
  [[ $(events_of by_file) == *' se2' ]]
}

@test "a job that lists replicas is given one that its VO may use and that is not overloaded" {
  gate_start Slots=8 1.5 --iogate 'StorageName=se2 Slots=8 AllowVos=vo2' \
    --iogate 'StorageName=se3 Slots=1'
  tag='IOWeight=1; StorageElement={"se1","se2","se3","elsewhere"}'
  AS=user1 jobs_of 2 one 600 "$tag"
  AS=user2 job two 600 "$tag"
  wait_until started 2 'one1|two'
  [[ $(events_of one1) == *' se3' && $(events_of two) == *' se2' ]]
  ctld_restart
  wait_until se_is se3 '.slots_used == 1 and .held == 1'
  se_is se2 '.slots_used == 1'
  load_set se1 0.7
  wait_until started 1 one2
  [[ $(events_of one2) == *' se1' ]]
}

@test "an exclusive job on several partitions, or a range of nodes, costs the most that it can get" {
  gate_start Slots=16 0.7 --nodes 3 --conf "
    NodeName=n1 NodeAddr=127.0.0.1 Port=17001 Sockets=1 CoresPerSocket=2
    PartitionName=small Nodes=n1 PriorityTier=2
    PartitionName=big Nodes=n[2-3]"
  job hog 600 '' -p small
  wait_until started 1 hog
  job either 600 IOWeight=1 --exclusive -p small,big
  wait_until started 1 either
  range=$(job range 600 IOWeight=1 -p big -N1-2 --ntasks-per-node=8)
  wait_until figures_match "$range" 'slots 8 \+ 16 > 16'
}
