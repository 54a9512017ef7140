#!/usr/bin/env bats
# Looking back at real jobs: top for a past time, receipts, and a user's own audit.
# shellcheck disable=SC2016

load gate_helpers
load measuring
load slowfs

# The script "read_mib" reads so many MiB from se1, at about 6 a second. "look_up" looks for so many
# absent files, at about 100 a second.
start() {
  slowfs_mount se1 20 10
  truncate -s 100G store/big
  create_measured --iogate "StorageName=se1 Default=yes Slots=8 Mount=$PWD/se1" "$@"
  printf '#!/bin/sh\nexec dd if=se1/big of=/dev/null bs=128k count=$(($1 * 8)) status=none\n' >read_mib
  printf '#!/bin/sh\nfor n in $(seq $1); do [ ! -e se1/absent$n ]; done\n' >look_up
  chmod +x read_mib look_up
  cluster_boot
  monitor_start
}

job_of() { as_user "$1" sbatch --parsable -o /dev/null "${@:2}"; }
# tells USER JQ_CONDITION ARGUMENT...: iogate's JSON satisfies the condition for that user.
tells() { as_user "$1" iogate "${@:3}" --json | jq -e "$2" >/dev/null; }
middle_of() { date -d "@$(iogate explain --json "$1" | jq '(.started + .ended) / 2 | floor')" "$2"; }
is_forgotten() { [[ -z $(squeue -h -t all -o %i) ]]; }

@test "top tells who it was, to root from the file and to users through the service" {
  start
  reader=$(job_of user1 -A one -J $'a\e[2Jb' read_mib 24)
  finder=$(job_of user2 -A two -d "afterany:$reader" look_up 400)
  wait_until tells root '.ended and .usage[0].requests > 0' explain "$finder"
  wait_until steps_have_reported
  reading=$(middle_of "$reader" +%T)
  finding=$(middle_of "$finder" +%FT%T)
  refute as_user user3 test -r "$CLUSTER_DIR/state/record.db"
  for user in root user3; do
    tells $user ".jobs | length == 1 and (.[0] | .job_number == $reader and .user == \"user1\" and
      .account == \"one\" and .storage == \"se1\" and .read_bytes_per_second > 0)" top --at "$reading"
    tells $user '[.users[] | [.user, .jobs, .metadata_streams > 0]] == [["user2", 1, true]]' \
      top --at "$finding" --by user
    tells $user '[.accounts[].account] | sort == ["one", "two"]' top --since 10m --by account
    tells $user '.jobs == [] and (.notes[0] | test("no use"))' top --since 2h --until 1h
  done
  wait_until tells user3 '.interval * (.users[] | select(.user == "user1").read_bytes_per_second) /
    (24 * 1048576) - 1 | fabs < 0.1' top --since 10m --by user
  iogate top --at "$reading" | grep -E "^$reader +user1 +se1 .* moving +- +a\?\[2Jb$"

  run -1 iogate top --at yesterdayish
  run -1 iogate top --at now+1hour
  run -1 iogate top --since 1h --until 2h
  run -2 iogate top --at 03:00 --since 02:00
  run -2 iogate top --until 03:00
  at_noon() { TZ=UTC$(($(date -u +%-H) - 12)) iogate top "$@"; }
  at_noon --since 11:00 --until 14:00 --by user | grep ^user1
  run -1 at_noon --since 11:00 --until 10:00

  tells user1 "[.jobs[].job] == [$reader] and .only_own" audit --jobs
  run -1 as_user user1 iogate audit --user user2
  tells user3 '.usage[0].storage == "se1"' explain "$reader"

  cluster_set PrivateData=jobs
  ctld_reconfigure
  wait_until tells user3 '.only_own_jobs and .jobs == []' top --since 10m
  tells user2 '[.users[].user] == ["user2"]' top --since 10m --by user
  tells slurm '.jobs | length == 2' top --since 10m
  tells slurm '.jobs | length == 2' top --since 10m --service 127.0.0.1:7700
  tells user1 '.usage[0].read_bytes > 0' explain "$reader"
  run -1 as_user user3 iogate explain "$reader"
  [[ $output == *'you may not see it' ]]

  monitor_stop
  tells root '.jobs | length == 2' top --since 10m
  run -1 as_user user1 iogate top --since 10m
  [[ $output == *'cannot use the job service'* ]]
}

@test "a job and an array have a receipt, also when slurmctld has forgotten them" {
  start --conf MinJobAge=2 --conf PrivateData=jobs
  iogate override se1 --close
  wait_until se_is se1 '.state == "closed"'
  array=$(job_of user1 -a 1-3 --comment IOWeight=1 read_mib 12)
  wait_until reason_matches "$array" closed
  tells user1 '.held and .usage == [] and .advice == null' explain "$array"
  sleep 2
  iogate override se1 --clear
  finder=$(job_of user2 --comment IOWeight=0 --wrap './look_up 400; until [ -e go ]; do ./look_up 20; done')
  wait_until tells user2 '.state == "RUNNING" and .usage[0].metadata_seconds > 2' explain "$finder"
  run -0 as_user user2 iogate explain "$finder"
  [[ $output == *'on se1: read'* && $output != *CPU-bound* ]]
  touch go
  wait_until steps_have_reported
  wait_until tells user2 '.ended and .class == "io"' explain "$finder"

  wait_until is_forgotten
  wait_until tells user1 '.state == "ENDED" and .tasks == 3 and .held_seconds >= 2 and .paused_seconds == 0 and
    .waited_seconds == 0 and .time_given_back_seconds == 0 and .advice == null and
    (.usage[0] | .storage == "se1" and (.read_bytes / (36 * 1048576) - 1 | fabs) < 0.1)' explain "$array"
  tells user1 '.tasks == null and (.usage[0].read_bytes / (12 * 1048576) - 1 | fabs) < 0.1' \
    explain "${array}_2"
  as_user user1 iogate explain "$array" | grep 'iogate held it for'
  run -0 as_user user2 iogate explain "$finder"
  [[ $output == *'has ended'*'of its time went into look-ups of small files on se1'* ]]
  run -1 as_user user2 iogate explain "$array"
}
