#!/usr/bin/env bats
# setups: bb select
# An upgrade in place from the last release, which test/released builds into $IOGATE_RELEASED.

load gate_helpers
load measuring
load job_service

state=$CLUSTER_DIR/state

need_release() {
  # bootstrap holds this lock while it builds the release beside the other tests.
  local lock=${IOGATE_RELEASED%/*}.lock
  [[ ! -e $lock ]] || flock "$lock" true
  [[ -x $IOGATE_RELEASED/bin/iogate ]] ||
    skip "no release is built in $IOGATE_RELEASED; test/released needs the git history for that"
}

learned() { iogate audit --json | jq -e '.top_consumers[] | select(.name == "skim_#") | .learned'; }
recorded_starts() { iogate report --json | jq -e '.storage[] | select(.name == "tuned") | .started | select(. > 0)'; }
measurements() { iogate audit --jobs --json | jq -c '[.jobs[] | [.job, .user, .name]] | sort'; }
job_id() { squeue -h -n "$1" -o %i; }

# Leaves a learned weight, a raised budget on "tuned", and the history of both.
learn() {
  # The release counts starts from the first record that has the gate's figures.
  wait_until grep -qs '"sweeps": [1-9]' "$state/history.jsonl"
  as_user user1 sbatch -Q -o /dev/null -J skim_1 reader 1
  jobs_of 4 tuning 600 'IOWeight=1; StorageElement="tuned"'
  wait_until started 4 'tuning.'
  finish tuning{1..4}
  wait_until jobs_number 0
  wait_until learned
  wait_until recorded_starts
}

@test "an upgrade keeps the charges, the order, the overrides and all that was learned" {
  need_release
  current=$CLUSTER_PREFIX
  install_copy "$IOGATE_RELEASED"
  gate_create "Slots=3 Mount=$CLUSTER_ROOT/input" --iogate $'LearnMinTime=1\nLearnMinJobs=1' \
    --iogate "StorageName=tuned Controller=auto InitialSlots=2 $(load_source tuned)" \
    --iogate "StorageName=shut Slots=8 $(load_source se1)"
  plug_in
  write_workloads
  load_set tuned 0.1
  gate_boot 0.7
  learn
  weight=$(learned)
  is "$weight > 0.5"

  iogate override shut --close --reason 'disk swap'
  wait_until se_is shut '.note | test("closed")'
  job shut_out 600 'IOWeight=1; StorageElement="shut"'
  COST=2 job io_big 600 IOWeight=0.5 -c4
  job io_small 600 IOWeight=1
  wait_until started 2 'io_.*'
  # The charge was fixed at the start, so it cannot be worked out again from the tag.
  scontrol update JobId="$(job_id io_big)" Comment=IOWeight=0
  for nice in 3 1 2; do job "io$nice" 600 IOWeight=1 --nice=$((nice - 100)); done
  AS=user1 job skim_2 600 ''
  job user_held 600 IOWeight=1 --hold
  wait_until held_number 5

  monitor_stop
  ctld_stop
  budget=$(jq -e '.resources["tuned/auto"].budget' "$state/controllers.json")
  is "$budget >= 4"
  measured_before=$(measurements)
  starts_before=$(recorded_starts)
  cp "$state/history.jsonl" old_history
  truncate -s 0 "$CLUSTER_DIR"/log/{slurmctld,monitor}.log
  upgraded=$EPOCHREALTIME
  install_copy "$current"
  gate_set JobService=127.0.0.1:7700
  # As NEWS says. With shares, user1's job would pass root's.
  sed -i '/^ *StorageName=se1 /s/$/ UserShares=no/' "$CLUSTER_DIR/iogate.conf"
  service_start
  ctld_start

  reports_anew() { iogate status --json | jq -e ".time > $upgraded and .problem == \"\"" >/dev/null; }
  wait_until reports_anew
  wait_until se_is se1 '.load == 0.7 and .slots_used == 3 and .running == 2 and .held == 4'
  wait_until se_is shut '.held == 1 and (.note | test("closed.*disk swap"))'
  wait_until se_is tuned ".load != null and (.slots - $budget | fabs) < 0.01"
  [[ $(iogate override) == *shut*'disk swap'* ]]
  [[ -s $state/record.db && $(measurements) == "$measured_before" ]]
  [[ $(learned) == "$weight" ]]
  wait_until test -s "$state/costs.json"
  AS=user1 job skim_3 600 ''
  wait_until se_is se1 '.held == 5'
  for name in skim_2 skim_3; do
    iogate explain --json "$(job_id $name)" |
      jq -e ".weight_source == \"learned\" and .io_weight == $weight"
  done
  [[ $(recorded_starts) == "$starts_before" ]]
  cmp -n "$(stat -c %s old_history)" old_history "$state/history.jsonl"
  stays 2 started 2 'io.*|skim.*'

  # Each end makes room for exactly one more.
  running=2
  for label in io_small io1 io2 io3 skim_2; do
    finish "$label"
    wait_until started $((++running)) 'io.*|skim.*'
  done
  [[ $(start_order 'io[0-9]|skim.*') == 'io1 io2 io3 skim_2 skim_3' ]]
  [[ $(peak 'io.*|skim.*') == 3 ]]
  started 0 'shut_out|user_held'
  iogate override shut --clear
  wait_until started 1 shut_out

  [[ -z $(find "$state" -name '*.bad') ]]
  refute logged slurmctld 'error: iogate|afresh'
  refute logged monitor 'afresh|\.json'
}

@test "an upgrade keeps transfers in their places, and gives a waiter its time back" {
  need_release
  [[ $CLUSTER_SETUP == bb ]] || skip "optional: the service is the same in every set-up"
  current=$CLUSTER_PREFIX
  install_copy "$IOGATE_RELEASED"
  gate_create Slots=1 --iogate JobService=127.0.0.1:7700
  plug_in service=127.0.0.1:7700
  gate_boot 0.1
  iogate override se1 --close --from "$(date -d +1day +%FT%H:%M)" --reason 'disk swap'
  holder=$(submit -t 10 --wrap 'iogate transfer -- sleep 600')
  wait_until top_shows 'any(.jobs[]; .slots_held == 1)'
  waiter=$(submit -t 10 -J waiter --comment IOWeight=0 --wrap 'iogate transfer -- touch moved')
  wait_until top_shows 'any(.jobs[]; .state == "waiting")'
  install_copy "$current"
  ctld_restart
  monitor_stop
  service_start
  has_grown() { [[ $(job_field "$waiter" TimeLimit) == 11:00 ]]; }
  wait_until has_grown
  stays 5 test ! -e moved
  [[ $(iogate override) == *'to be closed from'*'disk swap'* ]]
  scancel "$holder"
  wait_until test -e moved
  refute logged slurmctld 'error: iogate|afresh'
}

@test "the files of the first release still open, and its classes of one kind of work are merged" {
  [[ $CLUSTER_SETUP == bb ]] || skip "optional: the files are the same in every set-up"
  gate_create Slots=3
  age=$((EPOCHSECONDS - $(jq '.time | ceil' "$IOGATE_SOURCE/test/stored/0f3a6e7/status.json")))
  for file in "$IOGATE_SOURCE"/test/stored/0f3a6e7/*; do
    owner=slurm folder=$state
    [[ $file != *iogate_config.json ]] || folder=$CLUSTER_DIR/save
    [[ ! ${file##*/} =~ snapshot|controllers|history ]] || owner=iogate
    # Old figures are not used, so its times are moved up to now.
    perl -pe "s/: \K(1798709\d{3})/\$1 + $age/ge" "$file" |
      install -o "$owner" -m 644 /dev/stdin "$folder/${file##*/}"
  done
  jq -r '.lines[]' "$CLUSTER_DIR/save/iogate_config.json" >"$CLUSTER_DIR/iogate.conf"
  iogate status --json | jq -e '.storage[1] | .name == "tuned" and .running == 4'
  [[ $(recorded_starts) == 4 ]]
  [[ $(iogate audit --json | jq -c '[(.classes | length), .vos[0].jobs]') == '[4,7]' ]]

  gate_set JobService=127.0.0.1:7700
  load_set tuned 0.8
  load_set se1 1.5
  monitor_start
  wait_until logged monitor watching
  cluster_boot
  wait_until se_is se1 '.state == "overloaded" and .slots == 2'
  wait_until se_is shut '.note | test("closed.*disk swap")'
  wait_until se_is tuned '.load == 0.8 and .slots == 8.5'
  wait_until test -s "$state/costs.json"
  [[ $(iogate audit --json | jq -c '[(.classes | length), .vos[0].jobs]') == '[4,7]' ]]
  ids=("$(submit --hold -J bl_Q09azB --wrap true)" "$(submit --hold -J 'nf-SORT_(skin)' --wrap true)")
  for id in "${ids[@]}"; do wait_until explained "$id" '.weight_source == "learned" and .class == "io"'; done
  scontrol release "${ids[@]}"
  wait_until held_number 2
  [[ -z $(find "$state" -name '*.bad') ]]
  refute logged monitor 'afresh|\.json'
}
