#!/usr/bin/env bats
# The monitor as a process: its files, signals and configuration, and the work it does for the gate.

load helpers
load monitor

json() { echo "StorageName=$1 Slots=8 $(load_source "$1")"; }
has_lines() { (($(wc -l <"$1") == $2)); }
runs() { pgrep -xf "$1" >/dev/null; }

@test "a JSON file is followed, and is unknown once it has had no fresh figure for StaleAfter" {
  STALE_AFTER=3 configure "$(json se1)" "StorageName=fixed Slots=2"
  monitor_start
  wait_until unknown se1 'No such file'
  refute entry fixed true
  load_set se1 1.3
  wait_until reads se1 1.3
  load_set se1 0
  wait_until reads se1 0
  load_set se1 -1
  wait_until unknown se1 negative
  load_set se1 '"NaN"'
  wait_until unknown se1 NaN
  load_set se1 null
  wait_until unknown se1 'no number at /load'
  load_set se1 '{"load": 0.'
  wait_until unknown se1 'not JSON'
  : >"$CLUSTER_DIR/load/se1.json"
  wait_until unknown se1 empty
  load_set se1 '"0.5"'
  wait_until reads se1 0.5
  load_freeze se1
  wait_until unknown se1 stale
  refute logged monitor 'stale.*stands'
  logged monitor 'se1: high: load 1.30'
}

@test "sources that hang delay neither the others nor the exit" {
  web_start 8080
  put never.sh 'sleep 600'
  mkfifo pipe
  configure "$(json se1)" \
    "StorageName=web Slots=1 Monitor=json Url=http://localhost:8080/never Timeout=600" \
    "StorageName=xrd Controller=auto Monitor=xrootd Url=root://localhost:8080 Timeout=600" \
    "StorageName=command Slots=1 Monitor=command Command='sleep 601' Timeout=600" \
    "StorageName=token Slots=1 Monitor=json Url=http://localhost:8080/ TokenFile=$PWD/pipe Timeout=1" \
    "StorageName=late Slots=1 Monitor=json Url=http://localhost:8080/never Timeout=1"
  monitor_start
  wait_until runs 'sleep 601'
  for load in 0.1 0.2; do
    load_set se1 $load
    wait_until reads se1 $load
  done
  wait_until unknown late 'timed out'
  wait_until unknown token 'no answer'
  monitor_stop
  logged monitor stopped
  wait_until refute runs 'sleep 601'
}

@test "it creates StateDir for both users, and does not run twice" {
  STATE=$PWD/new/state
  configure "$(json se1)"
  put "$SLURM_CONF" SlurmUser=slurm
  load_set se1 0.5
  daemon_start monitor iogate monitor
  wait_until reads se1 0.5
  as_user slurm touch "$STATE/status.json"
  refute as_user user1 touch "$STATE/other"
  run -1 iogate monitor
  [[ $output == *"another monitor is running"* ]]
  wait_until rm -r "$STATE"
  wait_until reads se1 0.5
  run -1 iogate monitor
}

@test "a restart keeps the last reading until there is a new one" {
  put slow 'echo 1.5'
  configure "StorageName=se1 Slots=1 Monitor=command Command='sh $PWD/slow'"
  monitor_start
  wait_until reads se1 1.5
  monitor_kill
  put slow "touch $PWD/asked; sleep 600"
  monitor_start
  wait_until test -e asked
  stays 1 reads se1 1.5
}

@test "the last good reading and the budget outlast every kind of failed poll" {
  web_start 8080
  put load 2.5
  sources() {
    local keys="Monitor=json Url=http://localhost:8080/load Timeout=$1"
    STALE_AFTER=600 configure "StorageName=fixed Slots=8 $keys" \
      "StorageName=auto Controller=auto $keys" "StorageName=score Controller=score $keys"
  }
  all_stand() {
    stands fixed 2.5 "$1" && stands auto 2.5 "$1" && stands score 2.5 "$1" &&
      entry auto '.budget == 4' && entry score '.budget == 1.2'
  }
  sources 2
  monitor_start
  for name in fixed auto score; do wait_until reads $name 2.5; done
  put load ''
  wait_until all_stand empty
  put load '<html>'
  wait_until all_stand 'not JSON'
  put load.sh 'sleep 600'
  wait_until all_stand 'timed out'
  rm load load.sh
  wait_until all_stand 404
  taken=$(jq '.resources[0].time' "$STATE/snapshot.json")

  put load.sh "printf 'HTTP/1.0 500 Error\r\n\r\n'"
  sources 3
  wait_until awk '/watching/ { loads++ } END { exit loads < 2 }' "$CLUSTER_DIR/log/monitor.log"
  wait_until all_stand 500
  monitor_kill
  rm load.sh
  monitor_start
  wait_until all_stand 404
  entry fixed "(.time - $taken | fabs) < 1"
}

@test "it follows its configuration, and keeps the last good one" {
  configure "$(json se1) Colour=red"
  run -1 iogate monitor
  [[ $output == *iogate.conf:4*Colour* ]]
  load_set se1 0.8
  load_set se2 0.2
  configure "$(json se1)"
  monitor_start
  wait_until reads se1 0.8
  configure "$(json se1) OptimalLoad=2" "$(json se2)"
  wait_until reads se2 0.2
  wait_until reads se1 0.4
  put "$SLURM_CONF" SchedulerParameters=iogate_low=0.1,iogate_high=0.3
  wait_until logged monitor 'se1: high: load 0.40'

  configure "StorageName=se1 Slots=many"
  wait_until logged monitor 'last good configuration: .*iogate.conf:4.*Slots'
  load_set se2 0.25
  wait_until reads se2 0.25
  : >"$CLUSTER_DIR/log/monitor.log"
  daemon_signal monitor HUP
  wait_until logged monitor 'last good configuration'
  configure "$(json se2)"
  wait_until refute entry se1 true
}

@test "a full state disk is logged once and outlived" {
  mount -t tmpfs -o size=256k,mode=1777 tmpfs "$STATE"
  configure "$(json se1)" Listen=9477
  load_set se1 0.5
  monitor_start
  wait_until reads se1 0.5
  full() { cat /dev/zero >>"$STATE/ballast" 2>/dev/null || logged monitor 'history: .*No space'; }
  wait_until full
  wait_until exports 'iogate_snapshot_written 0'
  load_set se1 0.7
  stays 1 reads se1 0.5
  rm "$STATE/ballast"
  wait_until reads se1 0.7
  wait_until logged monitor 'history: works again'
  monitor_stop
  (($(grep -c 'No space' "$CLUSTER_DIR/log/monitor.log") <= 4))
  jq empty "$STATE/history.jsonl"
  umount "$STATE"
}

@test "readings go on when the clock jumps" {
  configure "StorageName=se1 Slots=1 Monitor=command Command='echo 0.5'"
  put offset +0
  daemon_start monitor env FAKETIME_TIMESTAMP_FILE="$PWD/offset" FAKETIME_NO_CACHE=1 \
    DONT_FAKE_MONOTONIC=1 LD_PRELOAD="$(faketime -m now printenv LD_PRELOAD)" \
    ASAN_OPTIONS=verify_asan_link_order=0 iogate monitor
  for offset in +0 -86400 +86400 +0; do
    put offset $offset
    wait_until entry se1 ".load == 0.5 and (.time - now - (0 $offset) | fabs) < 20"
  done
}

@test "a controller follows the gate's counts and keeps what it learned" {
  configure "StorageName=se1 Controller=score"
  monitor_start
  # shellcheck disable=SC2016
  gate_says '{name: "se1", slots: 1, slots_used: 1, running: 1, held: 9, held_for_budget: 9,
    started: ($n * 20), completed: ($n * 20)}'
  wait_until entry se1 '.budget > 10 and .budget_reason != ""'
  logged monitor 'se1: budget .* -> .*: .'
  gate_says '{name: "se1"}'
  monitor_stop
  rm "$STATE/snapshot.json"
  monitor_start
  wait_until entry se1 '.budget > 10'

  monitor_stop
  echo '{"version": 1, "resou' >"$STATE/controllers.json"
  monitor_start
  wait_until entry se1 '.budget != null and .budget < 10'
  logged monitor 'start afresh'
}

@test "history has the monitor's readings, with or without the gate" {
  recorded() { jq -es "any(.[1:][]; $1)" "$STATE/history.jsonl" >/dev/null 2>&1; }
  configure "$(json se1)"
  load_set se1 1.3
  monitor_start
  wait_until recorded '.problem == "the gate is not reporting" and .storage[0].load == 1.3'
  gate_says '{name: "se1", load: 0.1, held: 7}'
  wait_until recorded '.problem == "" and .storage[0].held == 7 and .storage[0].load == 1.3'
}

@test "each wanted file is prestaged once, a few at a time, as one plain argument" {
  want() { jq -n '{version: 1, prestage: [$ARGS.positional[] | {storage: "se1", name: .[1:]}]}' \
    --args "${@/#/.}" >front && mv front "$STATE/front.json"; }
  # shellcheck disable=SC2016
  put stage "cd $PWD" 'echo "$# $1 $2" >>staged' 'until [ -e go ]; do sleep 0.1; done' \
    '[ "$2" != /lost ]'
  configure "StorageName=se1 Slots=1 PrestageCommand='sh $PWD/stage first' PrestageConcurrency=2"
  # shellcheck disable=SC2016
  odd='/b c;$(touch ran)'
  want /a /a "$odd" --help /lost
  monitor_start
  wait_until has_lines staged 2
  stays 1 has_lines staged 2
  touch go
  wait_until logged monitor 'cannot prestage /lost: sh exited with status 1'
  wait_until logged monitor 'cannot prestage --help: .*not safe'
  want /a /lost /z
  wait_until grep -q /z staged
  [[ $(sort staged) == "$(printf '2 first %s\n' /a "$odd" /lost /z)" && ! -e ran ]]
}
