#!/usr/bin/env bats

load gate_helpers

@test "sbatch refuses a wrong tag, or warns if the site prefers" {
  gate_start Slots=8 0.7
  run ! job bad 1 'IOWeight=1.5'
  [[ $output == *iogate:*IOWeight*1.5* ]]
  run ! job bad 1 'IOWeight=1; StorageElement="se9"'
  [[ $output == *'StorageElement "se9" is unknown; this site has se1'* ]]
  run --separate-stderr job foreign 1 '{"reaper": {"minutes": "90"}}'
  [[ $status == 0 && -z $stderr ]]
  gate_set BadTag=warn
  ctld_reconfigure
  wait_until job bad 1 'IOWeight=high'
  run job bad 1 'IOWeight=high'
  [[ $output == *warning*IOWeight*high* ]]
}

@test "a pending job can be retagged" {
  gate_start Slots=8 1.5
  id=$(AS=user1 job io 600 IOWeight=1)
  wait_until held_number 1
  run ! as_user user1 scontrol update JobId="$id" Comment=IOWeight=2
  [[ $(job_field "$id" Comment) == IOWeight=1 ]]
  as_user user1 scontrol update JobId="$id" Comment=IOWeight=0
  wait_until started 1 io

  id=$(job late 600 '' --hold)
  scontrol update JobId="$id" Comment=IOBound=true
  scontrol release "$id"
  wait_until reason_matches "$id" '^iogate: se1 load'
}

@test "rules weigh untagged jobs, and a floor beats a tag" {
  gate_start Slots=8 1.5 --conf 'PartitionName=grid Nodes=ALL' --iogate "
    RuleName=merges JobName=merge_* IOWeight=0.9
    RuleName=pilots Partition=grid IOWeight=0.5
    RuleName=sims JobType=simulation IOWeight=0
    RuleName=atlas Vo=atlas IOWeight=1
    RuleName=cheat User=user2 MinIOWeight=0.7"
  job merge_a 600 rule_merge
  job pilot 600 '' -p grid
  job account 600 '' -A atlas
  floored=$(AS=user2 job floored 600 IOWeight=0)
  job merge_tagged 600 IOWeight=0
  job sim 600 'VirtualOrganisation="atlas"; JobType="Simulation"'
  AS=user1 job plain 600 ''
  wait_until started 3 'merge_tagged|sim|plain'
  wait_until held_number 4
  iogate explain --json "$floored" | jq -e '.io_weight == 0.7 and .rule == "cheat" and .held'
}

@test "every job sees its weight, class and SE" {
  gate_start Slots=8 0.7
  # shellcheck disable=SC2016
  show='echo $IOGATE_WEIGHT $IOGATE_CLASS $IOGATE_SE'
  [[ $(srun --comment=IOWeight=0.8 sh -c "$show") == '0.8 io se1' ]]
  [[ $(salloc -Q --comment=CPUWeight=0.95 sh -c "$show") == '0.05 cpu se1' ]]
  IOGATE_CLASS=io sbatch -o batch.out --wrap "$show"
  wait_until grep -qsx '0 cpu se1' batch.out
}

@test "status and explain work for an ordinary user without the state folder" {
  gate_start Slots=8 1.32
  id=$(AS=user1 job io 600 'IOWeight=0.8; InputData={"lfn:/vo/a.root"}' -c2)
  # A job is held as it is submitted, and counted at the next sweep.
  wait_until se_is se1 '.held == 1'
  chmod o= "$CLUSTER_DIR/state"
  run -0 as_user user1 iogate status
  [[ $output =~ se1\ +overloaded\ +1.32\ +8.0\ +0.0\ +0\ +1 ]]
  run -0 as_user user1 iogate explain "$id"
  [[ $output == *'is held. iogate: se1 load 1.32 >= 1.00'*'costs 1.6 slots on se1'*/vo/a.root* ]]
  _daemon_start_as user1 watch iogate status --watch --json --interval 0.2
  repeats() { (($(grep -c se1 "$CLUSTER_DIR/log/watch.log") >= 2)); }
  wait_until repeats
  daemon_alive watch
  run -1 iogate explain 999999
  run -2 iogate explain
}

@test "under PrivateData, other users learn no job or file name" {
  gate_start 'Slots=8 PrestageCommand=/bin/true' 0.7 --conf PrivateData=jobs \
    --sched iogate_same_file=1,iogate_same_file_window=600
  AS=user1 jobs_of 2 io 600 'InputData="/vo/secret.root"'
  id=$(squeue -h -n io2 -o %i)
  wait_until reason_matches "$id" '^iogate: se1 same file: starts paced'
  wait_until figures_match "$id" '^iogate: se1 same file: 1 starts'
  as_user user1 iogate explain "$id" | grep secret
  run -1 as_user user2 iogate explain "$id"
  [[ $output != *secret* ]]
  wait_until grep -q secret "$CLUSTER_DIR/state/front.json"
  run as_user user2 bash -c "iogate status --json; scontrol show bbstat; cat $CLUSTER_DIR/state/*"
  [[ $output == *'"held": 1'* && $output != *secret* ]]
  refute as_user user2 touch "$CLUSTER_DIR/state/overrides.json"
}

@test "explain gives the place in line, and a start only if there is something to go by" {
  gate_start Slots=2 1.5
  jobs_of 2 early 600 IOWeight=1 -t 10
  first=$(job first 600 IOWeight=1 -t 10)
  jobs_of 8 between 600 IOWeight=1 -t 10
  last=$(job last 600 IOWeight=1 -t 10)
  explained() { iogate explain --json "$1" | jq -e "$2" >/dev/null; }
  wait_until explained "$last" '.position == 12 and .expected_start == null'
  iogate explain "$last" | grep 'number 12 in line; there is nothing to go by'

  load_set se1 0.7
  wait_until started 2 'early.'
  wait_until explained "$first" '.position == 1 and (.expected_start - now | . > 0 and . <= 600)'
  wait_until explained "$last" '.position == 10 and (.expected_start - now | . > 2400 and . <= 3000)'
  agrees() {
    local shown
    shown=$(date -d "$(squeue -h --start -j "$last" -o %S)" +%s) &&
      explained "$last" ".expected_start - $shown | fabs < 120"
  }
  wait_until agrees
}

@test "status counts every task of a throttled array" {
  gate_start Slots=8 1.5
  job tasks 600 IOWeight=1 --array=1-30%4
  wait_until se_is se1 '.held == 30'
}

@test "a misspelt tag gets a hint, and observe mode refuses no job" {
  gate_start Slots=8 0.7
  for comment in IOWeigth=0.8 io_weight=0.8 IOWeight:0.8; do
    run -0 job typo 1 "$comment"
    [[ $output == *'did you mean IOWeight'* ]]
  done
  run ! job foreign 1 lr=0.01,cpuweight=5
  cluster_set SchedulerParameters=iogate_mode=observe
  ctld_reconfigure
  wait_until job foreign 1 lr=0.01,cpuweight=5
}

@test "the tasks of an array read the files that their numbers name" {
  gate_start 'Slots=40 Pace=1' 0.7 --sched iogate_same_file=1,iogate_same_file_window=600
  job own 600 'IOWeight=1; InputData="/in/s_%a.fq"' --array=1-4
  job shared 600 'IOWeight=1; InputData="/in/my%20all.fq"' --array=1-4
  wait_until jobs_number 5 -t R
  wait_until held_number 3
}
