#!/usr/bin/env bats
# Transfer slots keep their limit and keep moving, with real jobs.
# shellcheck disable=SC2016

load gate_helpers
load job_service
load transfers

# site SE_KEYS [CLUSTER_OPTION...]: the script "copy SECONDS" stays busy, and notes when it ran.
site() {
  start "$1" --nodes 2 --cpus 32 --sched batch_sched_delay=0 --iogate StaleAfter=60 \
    --iogate Learn=no "${@:2}"
  cluster_boot
  install -m 666 /dev/null copies
  cat >copy <<'END'
#!/bin/bash
echo "$EPOCHREALTIME 1" >>copies
for ((tick = 0; tick < 10 * $1; tick++)); do printf '%100000s' >/dev/null; read -rt 0.1 <>never; done
echo "$EPOCHREALTIME -1" >>copies
END
  chmod +x copy
}
run_as() { as_user "$1" sbatch --parsable -o "$1.out" --open-mode=append "${@:3}" --wrap "$2"; }
most_at_once() { sort -n copies | awk '{ now += $2; if (now > most) most = now } END { print most + 0 }'; }
begun() { grep -c ' 1$' copies || true; }

@test "pipelines finish on any number of slots, under any load" {
  load_set se1 0.1
  site "Slots=4 $(load_source se1)"
  cat >pipeline <<'END'
iogate transfer -- head -c 2M /dev/zero | iogate transfer -- cat | iogate transfer -- wc -c
END
  run_as user1 'bash pipeline' -a 1-32
  wait_until jobs_number 32 -t CD
  load_set se1 4
  wait_until metric_is iogate_transfer_slots 1
  run_as user1 'bash pipeline' -a 1-4
  as_user user1 timeout 30 bash pipeline >>user1.out
  wait_until jobs_number 36 -t CD
  [[ $(sort user1.out | uniq -c) =~ ^\ *37\ 2097152$ ]]
}

@test "fifty copies in the background of one job keep the limit" {
  site Slots=4
  job=$(run_as user1 'bash -c "for n in {1..50}; do iogate transfer -- ./copy 1 & done; wait"')
  wait_until job_is "$job" COMPLETED
  [[ $(begun) == 50 && $(most_at_once) == 4 ]]
}

@test "no slot stands idle for a wide request behind a long holder, and it still gets its turn" {
  site Slots=8
  long=$(run_as user1 'iogate transfer -- ./copy 600')
  wait_until slots 1 0
  run_as user2 'iogate transfer --streams 8 -- touch wide' -a 1-5
  wait_until slots 1 40
  run_as user3 'iogate transfer -- touch narrow' --comment=IOStreams=1
  wait_until -t 20 test -e narrow
  [[ ! -e wide ]]
  scancel "$long"
  wait_until test -e wide
}

@test "a restart starts no waiter, and a service that stays away lets them go one by one" {
  site Slots=2 --iogate 'StorageName=shut Slots=8' --iogate StaleAfter=30
  iogate override shut --close
  wait_until metric_is iogate_transfer_slots 0 shut
  run_as user1 'iogate transfer -- ./copy 600' -a 1-2
  wait_until slots 2 0
  run_as user2 'iogate transfer -- ./copy 1' -a 1-6 -t 10
  run_as user2 'iogate transfer --storage shut -- ./copy 1' -a 1-6 -t 10
  wait_until slots 2 6
  wait_until slots 0 6 shut
  monitor_kill
  run_as user2 'iogate transfer -- ./copy 1' -a 1-4 -t 10
  sleep 29
  service_start
  wait_until slots 2 10
  wait_until slots 0 6 shut
  stays 3 slots 0 6 shut
  [[ $(begun) == 2 ]]
  monitor_pause
  wait_until -t 100 jobs_number 16 -t CD
  (($(most_at_once) <= 2 + 4))
  [[ $(grep -c 'running without a transfer slot: no job service' user2.out) == 16 ]]
}

@test "a URL or a path of the command picks the SE" {
  mkdir scratch
  site Slots=8 --iogate 'StorageName=web Slots=2 Hosts=localhost:8080' \
    --iogate "StorageName=scratch Slots=1 Mount=$PWD/scratch"
  run_as user1 'iogate transfer -- ./copy 600 "http://localhost:8080/f?token=SECRET"' -a 1-4
  run_as user1 'iogate transfer -- ./copy 600 scratch/new' -a 1-3
  run_as user1 'iogate transfer -- ./copy 600 http://localhost:9/f'
  wait_until slots 2 2 web
  wait_until slots 1 2 scratch
  wait_until slots 1 0
  refute grep -r SECRET "$CLUSTER_DIR"/{log,state}
}
