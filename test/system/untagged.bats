#!/usr/bin/env bats
# setups: bb select
# The gate on a cluster where nobody tags: real readers of a real XRootD server, measured live.
# shellcheck disable=SC2016

load gate_helpers
load measuring

# start [CLUSTER_OPTION...]
start() {
  cluster_create --nodes 1 --cpus 12 --iogate JobService=127.0.0.1:7700 --iogate PollInterval=0.5 \
    --iogate 'StorageName=se1 Default=yes Slots=100 Mount=/nowhere' \
    --iogate 'StorageName=se2 Slots=3 Hosts=localhost:1094' "$@"
  plug_in service=127.0.0.1:7700
  cluster_boot
  monitor_start
  xrootd_start 2m
  truncate -s 1T "$CLUSTER_DIR/data/endless"
}

read_for() { echo "timeout $1 xrdcp -sf root://localhost//endless /dev/null; :"; }
count_is() { test "$(count_jobs -n "$1" -t "$2")" "${@:3}"; }
# used SE CONDITION: its charged slots satisfy the jq CONDITION.
used() { se_is "$1" ".slots_used | $2"; }
explains() { as_user "$1" iogate explain --json "$2" | jq -e "$3" >/dev/null; }

@test "an untagged array is reined in from its first wave, and the user's other jobs start" {
  start --iogate LearnMinJobs=10 --iogate LearnMinTime=100
  array=$(as_user user1 sbatch --parsable -o /dev/null -J skim -a 1-30 --wrap \
    "$(read_for 8); until [ -e seen ]; do $(read_for 4); done")
  wait_until used se2 '. > 10'
  touch seen
  as_user user1 sbatch -Q -o /dev/null -J fit -a 1-6 --wrap 'sleep 600'
  wait_until explains user1 "$array" '.held and .weight_source == "siblings" and
    .resources == [.resources[0]] and .resources[0].name == "se2" and .resources[0].cost > 0.8'
  explains user2 "$array" '.learned_weight_hidden and (.cost_from_gate | not)'
  ctld_reconfigure
  wait_until count_is skim CD -ge 12
  stays 4 count_is skim R -le 3
  wait_until count_is fit R -eq 6
  wait_until count_is skim CD -ge 15
  count_is skim R -le 3
}

@test "a running job's charge follows its measurement, and returns when the service dies" {
  start --iogate 'RuleName=least JobName=idle MinIOWeight=0.25'
  idle=$(submit -J idle -c 2 --comment='IOWeight=1' --wrap 'echo $IOGATE_SERVICE >address; sleep 600')
  liar=$(submit -J liar --comment='IOWeight=0' --wrap "($(read_for 600)) & $(read_for 600)")
  wait_until used se2 '. > 1.7 and . < 2.3'
  used se1 '. > 0.5'
  explains root "$liar" '.weight_source == "measured" and .class == "io"'
  wait_until test -s address
  [[ $(<address) == 127.0.0.1:7700 ]]
  wait_until used se1 '. == 0.5'
  explains root "$idle" '.weight_source == "floor" and .resources[0].cost == 0.5'
  monitor_kill
  wait_until used se2 '. == 0'
  wait_until used se1 '. == 2'
}
