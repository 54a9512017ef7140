#!/usr/bin/env bats
# setups: bb select
# Weights learned from measured jobs, at the gate.
# shellcheck disable=SC2016

load helpers
load measuring

start_overloaded() {
  create_measured --nodes 1 --cpus 16 --iogate "LearnMinTime=1" \
    --iogate "StorageName=se1 Default=yes Slots=8 Mount=$CLUSTER_ROOT/input $(load_source se1)" "$@"
  write_workloads
  cluster_boot
  load_set se1 1.5
  monitor_start
  wait_until is_overloaded
}

is_overloaded() { [[ $(iogate status --json | jq -r '.storage[0].state') == overloaded ]]; }
submit_as() { as_user "$1" sbatch --parsable --output=/dev/null "${@:2}"; }
is_held() { reason_matches "$1" '^iogate'; }

@test "untagged heavy jobs run unhindered at first, and are gated once they have been measured" {
  start_overloaded
  early=$(submit_as user1 --hold -J skim_0 --wrap 'echo $IOGATE_CLASS $IOGATE_WEIGHT >seen')
  for n in 1 2 3; do
    # On a fast disk and busy CPUs, one reader may wait for only two thirds of its time.
    submit_as user1 -J "skim_$n" --wrap './reader 1 & ./reader 1; wait'
  done
  for n in 1 2 3; do submit_as user1 -J "simulate_$n" spinner 1; done
  wait_until audited '[.top_consumers[] | select(.learned != null)] | length == 2'
  audited '.top_consumers[0] | .user == "user1" and .name == "skim_#" and .learned > 0.8'
  audited '.classes[0] | .declared == null and .tags == "untagged"'
  iogate audit --json --user user1 --since 1h | jq -e '.top_consumers | length == 2'
  iogate audit --json --user user2 | jq -e '.top_consumers == []'
  iogate audit --json --since now+1hour | jq -e '.top_consumers == []'

  AS=user1 await_learned -J skim_9 reader 1
  heavy=$(submit_as user1 -J skim_4 reader 1)
  wait_until is_held "$heavy"
  wait_until explained "$heavy" '.weight_source == "learned" and .io_weight > 0.8'
  scontrol release "$early"
  wait_until is_held "$early"
  light=$(submit_as user1 -J simulate_4 --wrap true)
  tagged=$(submit_as user1 -J skim_5 --comment='IOWeight=0' --wrap true)
  other=$(submit_as user2 -J skim_1 --wrap true)
  for job in "$light" "$tagged" "$other"; do wait_until job_is "$job" COMPLETED; done

  ctld_crash
  ctld_start
  wait_until is_overloaded
  after_crash=$(submit_as user1 -J skim_6 --wrap true)
  wait_until is_held "$after_crash"
  is_held "$heavy"

  load_set se1 0.2
  wait_until job_is "$early" COMPLETED
  [[ $(<seen) =~ ^io\ (0\.[89]|1) ]]
}

@test "a wrong tag is corrected only on request, and the record is private and outlasts damage" {
  start_overloaded --iogate LearnMinJobs=2
  submit_as user1 --array=1-2 -J merge --comment='IOWeight=0; VirtualOrganisation="Atlas"' reader 1
  wait_until audited '.vos[0] | .vo == "atlas" and .tags == "too_low" and .declared == 0'
  # It waits for CPUs, so the gate has weighed it before the store changes.
  blocker=$(submit -c 16 --wrap 'sleep 600')
  wait_until job_is "$blocker" RUNNING
  job=$(submit_as user1 -J merge --comment='IOWeight=0; VirtualOrganisation="atlas"' reader 1)
  stays 1 refute is_held "$job"
  gate_set Learn=correct
  ctld_reconfigure
  wait_until is_held "$job"

  as_user user2 iogate audit --json | jq -e '.vos == [] and .only_own'
  run -1 as_user user2 iogate audit --user user1
  [[ $output == *"names other users' jobs"* ]]
  for file in record.db{,-wal} costs.json runs.jsonl; do
    [[ -e $CLUSTER_DIR/state/$file ]]
    refute as_user user2 cat "$CLUSTER_DIR/state/$file"
  done
  as_user slurm iogate audit --json | jq -e '.vos[0].jobs == 2'
  as_user user2 iogate explain "$job" | grep 'learned from earlier jobs may apply'
  run -0 as_user user1 iogate explain "$job"
  [[ $output =~ IO\ weight\ ([0-9.]+)\ \(learned\).*costs\ ([0-9.]+)\ slot ]]
  [[ ${BASH_REMATCH[1]} == "${BASH_REMATCH[2]}" && $output != *'may apply'* ]]

  monitor_stop
  as_user slurm iogate audit --json | jq -e '.vos[0].jobs == 2'
  rm "$CLUSTER_DIR/state/costs.json"
  monitor_start
  wait_until test -e "$CLUSTER_DIR/state/costs.json"
  wait_until is_held "$job"

  monitor_stop
  dd if=/dev/urandom of="$CLUSTER_DIR/state/record.db" bs=100 count=1 conv=notrunc
  monitor_start
  wait_until logged monitor 'record.db.*starts afresh'
  wait_until refute is_held "$job" 2>/dev/null
  [[ -e $CLUSTER_DIR/state/record.db.bad ]]
}

@test "a class that is known to be CPU-bound gets no boost, whatever its tag says" {
  start_overloaded --sched iogate_boost=500
  load_set se1 0.1
  submit_as user1 --array=1-3 -J idle --comment=IOWeight=1 --wrap 'sleep 2'
  wait_until audited '.vos[0].tags == "too_high"'
  AS=user1 await_learned -J idle --wrap true
  blocker=$(submit -c 16 --wrap 'sleep 600')
  wait_until job_is "$blocker" RUNNING
  idle=$(submit_as user1 -J idle --comment=IOWeight=1 --wrap true)
  unknown=$(submit_as user1 -J skim --comment=IOWeight=1 --wrap true)
  boost_is() { (($(sprio -h -j "$1" -o %S) == $2)); }
  wait_until boost_is "$unknown" 500
  boost_is "$idle" 0
}

@test "wide jobs are held for their one stream, and neither a typo nor another user's wrap changes a cost" {
  [[ $CLUSTER_SETUP == bb ]] || skip "optional: costs are the same in every set-up"
  start_overloaded --iogate LearnMinJobs=1
  submit_as user1 -c 12 -J skim reader 1
  for user in user1 user2 user3; do submit_as "$user" --wrap './reader 1'; done
  wait_until audited '[.top_consumers[] | select(.learned > 0.5)] | length == 4'
  AS=user1 await_learned -c 12 -J skim reader 1
  AS=user1 await_learned --wrap './reader 1'
  submit_as user1 -a 1-10 -J skim --comment IOWeight=0 --wrap 'raeder 1'
  wait_until audited 'any(.classes[]; .name == "skim" and .jobs == 11)'

  wide=$(submit_as user1 -c 12 -J skim reader 1)
  again=$(submit_as user1 --wrap './reader 1')
  wait_until job_is "$(submit --wrap 'echo hello')" COMPLETED
  wait_until is_held "$wide"
  wait_until is_held "$again"
  iogate explain --json "$wide" |
    jq -e '.weight_source == "learned" and .class == "io" and .io_weight < 0.1 and .resources[0].cost > 0.5'
}

@test "check and status say that learning needs the job service" {
  [[ $CLUSTER_SETUP == bb ]] || skip "optional: the commands are the same in every set-up"
  cluster_create --iogate 'StorageName=se1 Slots=8'
  plug_in
  cluster_boot
  says_so() { iogate "$1" | grep -i 'warning.*no cost is learned.*JobService'; }
  says_so check
  wait_until says_so status
  gate_set Learn=no
  refute says_so check
}
