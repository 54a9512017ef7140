#!/usr/bin/env bats
# Monitor=nodes: untagged jobs on a FUSE server that iogate.conf only names.
# shellcheck disable=SC2016

load gate_helpers
load measuring
load slowfs

# create DATA METADATA [SE_KEYS]: the two servers, as slowfs takes them. Jobs of the script "work"
# note when they begin and end.
create() {
  slowfs_mount se1 "$1" "$2"
  truncate -s 100G store/big
  create_measured --nodes 1 --cpus 32 --sched batch_sched_delay=0 --iogate PollInterval=3 \
    --iogate StaleAfter=20 --iogate "StorageName=se1 Mount=$PWD/se1 ${3-}"
  install -m 666 /dev/null events
  install /dev/stdin work <<'END'
#!/bin/bash
echo "$EPOCHREALTIME start $1 1" >>events
"${@:2}"
echo "$EPOCHREALTIME end $1 1" >>events
END
}

boot() {
  cluster_boot
  monitor_start
  wait_until se_is se1 '.load != null'
}

READ='dd if=se1/big of=/dev/null bs=64k status=none'
LOOK='perl -e "stat q(se1/big) while 1"'

status_says() { iogate status | grep -Eq "$1"; }

@test "the first storm of a new kind is reined in, and another user's new job starts in it" {
  create 40,4,0.8 5
  boot
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-60 --wrap "./work storm $READ count=60"
  wait_until se_is se1 '.held > 0 and (.note | test("streams gain nothing"))'
  as_user user2 sbatch -Qo /dev/null -J mine --wrap "./work other $READ count=10"
  wait_until ended 1 other
  refute started 60 storm
  wait_until -t 180 ended 60 storm
  # Stock Slurm would run 32.
  (($(peak storm) <= 20))
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-20 --wrap "./work again $READ count=60"
  wait_until -t 120 ended 20 again
  (($(peak again) <= 10))
}

@test "a limit holds a user's jobs of new names too, and lets those that only compute start" {
  create 40 5
  boot
  iogate override se1 --user user1 --slots 2
  iogate override se1 --user user2 --slots 0
  wait_until se_is se1 '.note | test("limited to 0")'
  as_user user2 sbatch -Qo /dev/null -J skim --wrap "./work stopped $READ"
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-8 --wrap "./work skim $READ"
  wait_until se_is se1 '.streams > 1.5'
  as_user user1 sbatch -Qo /dev/null -J think -a 1-6 --wrap "./work think sleep 600"
  wait_until started 6 think
  for name in ant bee cod doe; do
    as_user user1 sbatch -Qo /dev/null -J $name --wrap "./work named $READ"
  done
  wait_until started 1 named
  stays 7 started 3 'stopped|skim|named'
}

@test "a storm of look-ups is named in the status, and holds no job that streams data" {
  create 40 20,3,0.8
  boot
  as_user user1 sbatch -Qo /dev/null -J walk -a 1-20 --wrap "./work walk $LOOK"
  wait_until status_says '^se1: look-ups [0-9.]+ times slower than usual$'
  wait_until se_is se1.metadata '.held > 0 and (.note | test("streams gain nothing"))'
  as_user user2 sbatch -Qo /dev/null -J copy -a 1-12 --wrap "./work copy $READ"
  wait_until started 12 copy
  refute started 20 walk
  se_is se1 '.held == 0 and .slowdown.metadata > 1.5'
}

@test "healthy storage takes a whole flood of readers, and light jobs of any name all start" {
  create 40 5
  boot
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-20 --wrap "./work skim $READ"
  for name in ant bee cod doe eel fox gnu hen ibis jay koi lark; do
    as_user user2 sbatch -Qo /dev/null -J $name --wrap "./work light sleep 600"
  done
  wait_until started 20 skim
  wait_until started 12 light
  wait_until se_is se1 '.streams > 15 and .load < 0.5'
}

@test "with no slowdown, neither a wide tagged job nor a flood that reads nothing stays held" {
  create 40 5
  boot
  submit -J skim --wrap "./work reader $READ"
  wait_until se_is se1 '.streams > 0.5'
  submit --comment='IOStreams=50' --wrap "./work wide sleep 2"
  wait_until started 1 wide
  submit --comment=IOWeight=1 -a 1-30 --wrap "./work idle sleep 600"
  wait_until -t 90 started 30 idle
}

@test "nodes that do not report end the scouting, and the status says so" {
  create 40 5
  : >"$CLUSTER_DIR/plugstack.conf"
  boot
  as_user user1 sbatch -Qo /dev/null -a 1-32 --wrap "./work first sleep 600"
  wait_until figures_match 1 "iogate: se1 the user's first 4 new jobs are being measured"
  wait_until started 32 first
  wait_until status_says 'Warning: jobs have run that no node has measured'
  scancel -u user1
  run -1 iogate check --job
  [[ $output == *'that no node has measured'*'has not reported it; see spank_iogate.so'* ]]
}

@test "the nodes stand in for a site's monitor that reads 0 through a storm" {
  create 40,4,0.8 5 "Slots=32 $(load_source se1)"
  load_set se1 0
  boot
  submit -J skim --wrap "./work calm $READ"
  wait_until se_is se1 '.streams > 0.5 or .slots_used > 0.5'
  sleep 6
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-200 --wrap "./work storm $READ count=20"
  wait_until se_is se1 '.held > 0 and (.note | test("missed an overload"))'
  few_run() { (($(squeue -h -t R | wc -l) < 12)); }
  wait_until -t 90 few_run
  stays 6 few_run
}

@test "beside fixed Slots, the nodes' figures show an overload and hold no job" {
  create 40,2,0.8 5 Slots=100
  boot
  submit -J skim --wrap "./work calm $READ"
  wait_until se_is se1 '.streams > 0.5'
  sleep 6
  submit -J skim -a 1-12 --wrap "./work storm $READ"
  wait_until se_is se1 '.state == "overloaded" and .load > 3 and .throughput > 0'
  status_says '^se1: reads and writes [0-9.]+ times slower than usual$'
  submit --comment=IOWeight=1 --wrap "./work tagged sleep 600"
  wait_until started 1 tagged
  monitor_kill
  wait_until status_says 'Warning: no job is measured, because the job service is silent'
}

@test "a storm is told to IncidentCommand, the metrics and the report, which name its user" {
  create 40,2,0.8 5 Slots=12
  install -m 666 /dev/null told
  gate_set HistoryInterval=0.5 Listen=9477 "IncidentCommand=\"tee -a $PWD/told\""
  boot
  as_user user2 sbatch -Qo /dev/null -J light --wrap "./work light $READ"
  as_user user1 sbatch -Qo /dev/null -J skim --wrap "./work calm $READ"
  wait_until se_is se1 '.streams > 1.5'
  sleep 6
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-20 --comment=IOWeight=1 --wrap "./work storm $READ"
  told() { jq -se "$1" told >/dev/null; }
  # exceeds SERIES NUMBER
  exceeds() {
    curl -fsS localhost:9477/metrics | awk -v name="$1" -v least="$2" \
      '$1 == name && $2 > least { found = 1 } END { exit !found }'
  }
  wait_until told 'length == 1'
  told '.[0] | .version == 1 and .event == "begin" and .storage == "se1" and .ended == null and
    .work == "data" and .slowdown >= 2 and .origin == "cluster" and [.users[].name] == ["user1"]'
  wait_until exceeds 'iogate_slowdown{resource="se1",work="data"}' 2
  wait_until exceeds 'iogate_user_streams{resource="se1",user="user1"}' 6
  wait_until exceeds 'iogate_user_streams{resource="se1",user="user2"}' 0.5
  wait_until se_is se1 '.held > 0'

  scancel -u user1
  wait_until told 'length == 2'
  told '.[0].began == .[1].began and (.[1] | .event == "end" and .recovered and .most_held > 0 and
    [.users[].name] == ["user1"])'
  # same_story [USER]: the report has that one incident, with the same facts.
  same_story() {
    as_user "${1:-root}" iogate report --json -o "${1:-root}.html" >story.json &&
      jq -e --slurpfile told told 'def facts: del(.version, .event, .users[].share) |
        (.began, .ended, .seconds) |= 0; (.incidents[0].seconds - $told[1].seconds | fabs) < 0.1 and
        (.incidents | map(facts)) == [$told[1] | facts]' story.json >/dev/null
  }
  wait_until same_story
  grep -q '<b>user1</b>.*Held up to' root.html
  same_story user3

  cluster_set PrivateData=jobs
  wait_until refute exceeds 'iogate_user_streams{resource="se1",user="user2"}' 0
  wait_until exceeds 'iogate_measured_streams{resource="se1"}' 0.5
  as_user user2 iogate report -o user2.html
  grep -q 'PrivateData lets you see only your own jobs' user2.html
  refute grep -q user1 user2.html
  same_story
}

@test "a tagged flood that names no SE is held on the one that it is found to read" {
  create 40 5
  gate_set "StorageName=se2 Mount=/se2"
  boot
  iogate override se1 --slots 2
  wait_until se_is se1 '.slots == 2'
  as_user user1 sbatch -Qo /dev/null -J skim -a 1-20 --comment IOWeight=1 --wrap "./work skim $READ"
  wait_until se_is se1 '.held >= 12 and (.causes | has("scouts") | not)'
  refute started 20 skim
}
