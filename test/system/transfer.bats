#!/usr/bin/env bats
# iogate transfer, against a real monitor and munged.
# shellcheck disable=SC2016

load gate_helpers
load job_service
load transfers

no_holders() { ! pgrep -x iogate-slot; }

@test "streams, words, signals and the exit status pass through, and nothing is said" {
  start Slots=1
  run -7 --separate-stderr transfer -- bash -c 'cat; printf "<%s>" "$@"; echo e >&2; exit 7' - \
    '[a,b]' '' -- --storage <<<in
  # shellcheck disable=SC2154
  [[ $output == $'in\n<[a,b]><><--><--storage>' && $stderr == e ]]
  facts=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
  [[ $(transfer -- "${facts[@]}") == "$(as_user user1 nice "${facts[@]}")" ]]
  [[ $(transfer -- ls /proc/self/fd) == "$(as_user user1 nice ls /proc/self/fd)" ]]
  run -143 transfer -- sh -c 'kill $$'
  run -127 transfer -- ./no-such-program
  run -126 transfer -- /etc/passwd
  run -2 transfer
  run -2 transfer --streams 0 -- true
  wait_until no_holders
}

@test "a slot lasts as long as its command, however that ends, and a nested call does not wait" {
  start 'Slots=2 UserShares=no'
  hold a user1 --streams 2
  wait_until test -e a
  hold b user1
  hold c user2
  hold gone user3
  wait_until slots 2 3
  daemon_stop gone
  wait_until slots 2 2
  [[ ! -e b && ! -e c ]]
  daemon_stop a KILL
  wait_until test -e b -a -e c
  daemon_stop b
  run -0 transfer -- iogate transfer -- echo nested
  [[ $output == nested && ! -e gone ]]
}

@test "a light user does not wait for a heavy user's long transfers, and the heavy one then does" {
  start Slots=2
  hold a user1
  hold b user1
  wait_until slots 2 0
  hold c user1
  hold light user2
  wait_until test -e light
  daemon_stop a
  wait_until slots 2 1
  stays 2 test ! -e c
  daemon_stop light
  wait_until test -e c
}

@test "--max-wait runs the command after one warning, and it is counted" {
  start Slots=1
  hold a user1
  wait_until test -e a
  hold b user2 --max-wait 4
  wait_until test -e b
  wait_until slots 2 0
  [[ $(<"$CLUSTER_DIR/log/b.log") == 'iogate: running without a transfer slot: --max-wait has run out (se1: 1 of 1'* ]]
  run -0 transfer --storage se9 -- echo ran
  [[ $output == *"no SE is named 'se9'"$'\n'ran ]]
}

@test "the limit falls under overload, and only a closed SE has no slot" {
  load_set se1 4
  start "Slots=4 $(load_source se1)"
  wait_until metric_is iogate_transfer_slots 1
  hold a user1
  hold b user1
  wait_until slots 1 1
  load_set se1 0.1
  wait_until slots 2 0
  iogate override se1 --close
  wait_until metric_is iogate_transfer_slots 0
  hold c user1
  wait_until slots 2 1
  iogate override se1 --clear
  wait_until test -e c
}

@test "an override does not wait for the next poll" {
  start Slots=1 --iogate PollInterval=300 --iogate StaleAfter=900
  hold a user1
  wait_until test -e a
  hold b user1
  stays 2 test ! -e b
  iogate override se1 --slots 2
  wait_until test -e b
}

@test "--file spreads out the readers of one file, whatever its URL, and logs no token" {
  start Slots=9 --sched iogate_same_file_running=1
  hold a user1 --file 'root://door//vo/a.root?authz=SECRET'
  wait_until test -e a
  hold b user2 --file root://door:1094//vo/a.root
  hold c user2 --file root://door//vo/c.root
  wait_until slots 2 1
  [[ ! -e b ]]
  daemon_stop a
  wait_until test -e b
  refute grep -r SECRET "$CLUSTER_DIR"/{log,state}
}

@test "a holder that has moved nothing for a minute lends its slot, and one that moves does not" {
  start 'Slots=2 UserShares=no'
  hold idle user1
  daemon_start busy setpriv --reuid user1 iogate transfer -- \
    bash -c 'while head -c 100k /dev/zero >/dev/null; do read -rt 1 <>never; done'
  wait_until slots 2 0
  hold first user2
  wait_until slots 2 1
  hold second user3
  stays 50 test ! -e first
  wait_until test -e first
  stays 6 test ! -e second
}

@test "a job needs no configuration file, and top and match --now see the queue" {
  start Slots=1
  cluster_boot
  cat >bare <<END
#!/bin/bash
export SLURM_CONF=/nowhere/slurm.conf
iogate match --now >match.\$SLURM_JOB_ID
iogate transfer -- bash -c 'read -r <>never'
END
  first=$(as_user user1 sbatch --parsable bare)
  wait_until slots 1 0
  second=$(as_user user2 sbatch --parsable bare)
  wait_until top_shows "[.jobs[] | [.job_id, .user, .storage, .state]] ==
    [[\"$first\", \"user1\", \"se1\", \"moving\"], [\"$second\", \"user2\", \"se1\", \"waiting\"]]"
  grep -x 'IO-bound work fits: se1 has room' "match.$first"
  grep 'does not fit: se1 has no room now: 1 of 1 transfer slots' "match.$second"
  as_user user2 iogate explain "$second" | grep 'waits for 1 transfer slot$'
  scancel "$first"
  wait_until slots 1 0
  [[ ! -s slurm-$first.out || $(<"slurm-$first.out") != *iogate* ]]
}

@test "the gate keeps the queue short but not empty, and gives the other CPUs to other work" {
  start 'Slots=2 Pace=1' --nodes 1 --cpus 16 --sched batch_sched_delay=0
  cluster_boot
  as_user user1 sbatch -Q -o /dev/null -J io -a 1-60 --comment=IOWeight=0.4 \
    --wrap 'iogate transfer -- sleep 1.5; sleep 1'
  done_at_least() { (($(count_jobs -n io -t CD) >= $1)); }
  wait_until done_at_least 6
  as_user user2 sbatch -Q -o /dev/null -J cpu -a 1-5 --wrap 'sleep 600'
  wait_until jobs_number 5 -n cpu -t R
  for _ in {1..30}; do
    curl -fsS http://127.0.0.1:9700/metrics | awk '/^iogate_transfer_slots_(held|awaited)/ { printf "%s ", $2 } END { print "" }'
    sleep 0.4
  done >samples
  read -r held awaited < <(awk '{ awaited += $1; held += $2 } END { print held / NR, awaited / NR }' samples)
  is "$held > 1.6 && $held <= 2 && $awaited > 0.3 && $awaited < 5"
  done_at_least 14
}
