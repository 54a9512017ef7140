#!/usr/bin/env bats
# The brake under cgroup v1, with real jobs that read from a real XRootD server.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service

# start [CLUSTER_OPTION...]: with no load figure, the brake engages past one and a half streams.
start() {
  cluster_create --nodes 2 --cpus 6 --iogate JobService=127.0.0.1:7700 --iogate PollInterval=0.5 \
    --iogate Learn=no --iogate Listen=127.0.0.1:9700 \
    --iogate 'StorageName=se1 Default=yes Slots=1 Hosts=localhost:1094 Brake=yes' "$@"
  use_v1
  plug_in service=127.0.0.1:7700
  cluster_boot
  service_start
  xrootd_start 4m
  truncate -s 1T "$CLUSTER_DIR/data/endless"
}

READ='env XRD_CPCHUNKSIZE=131072 XRD_CPPARALLELCHUNKS=1 xrdcp -sf root://localhost//endless /dev/null'
reader() { as_user user1 sbatch --parsable -o /dev/null --wrap "$READ" "$@"; }
# The kernel's own word on a job's batch step.
freezer() { cat "$(grep freezer "$CLUSTER_DIR/cgroups")"/*/*/"job_$1"/step_batch/freezer.state; }
is_frozen() { [[ $(freezer "$1") == FROZEN ]]; }
is_thawed() { [[ $(freezer "$1") == THAWED ]]; }
job_shows() { top_shows "any(.jobs[]; .job_number == $1 and .storage == \"se1\" and ($2))"; }
metric() { curl -fsS http://127.0.0.1:9700/metrics | awk -v name="$1{" 'index($0, name) == 1 { print $2 }'; }
# freshly_frozen JOB: returns as a pause begins.
freshly_frozen() { wait_until is_thawed "$1" && wait_until is_frozen "$1"; }

@test "copies are paused in turns and keep their checksums, and every view shows it" {
  start
  run -0 iogate check
  [[ $output != *Brake=yes* ]]
  head -c 20M /dev/urandom >"$CLUSTER_DIR/data/random"
  for n in 1 2 3; do
    copies+=("$(as_user user1 sbatch --parsable -o /dev/null \
      --wrap "XRD_CPCHUNKSIZE=131072 xrdcp -s root://localhost//random copy$n")")
  done
  wait_until top_shows 'any(.jobs[]; .state == "paused" and .paused_seconds > 1)'
  job=$(iogate top --json | jq '.jobs | max_by(.paused_seconds).job_number')
  as_user user1 iogate explain "$job" | grep 'the brake has paused it for'
  [[ $(metric iogate_brake_engaged) == 1 ]]
  wait_until jobs_number 0
  for n in 1 2 3; do cmp "$CLUSTER_DIR/data/random" "copy$n"; done
  expect "$job" '.paused_seconds > 1'
  iogate explain "$job" | grep 'the brake has paused it for'
  [[ $(metric iogate_brake_paused_seconds_total) != 0 ]]
  lets_go() { [[ $(metric iogate_brake_engaged) == 0 ]]; }
  wait_until lets_go
}

@test "every pause ends when the service hangs or is killed in the middle of it" {
  start
  reader && reader
  job=$(reader)
  freshly_frozen "$job"
  monitor_pause
  wait_until -t 8 is_thawed "$job"
  stays 2 is_thawed "$job"
  monitor_resume
  freshly_frozen "$job"
  monitor_kill
  wait_until -t 3 is_thawed "$job"
  stays 2 is_thawed "$job"
}

@test "it never undoes a suspend, and scancel and requeue work on a paused job" {
  start
  other=$(reader) requeued=$(reader) job=$(reader)
  freshly_frozen "$job"
  scontrol suspend "$job"
  stays 9 is_frozen "$job"
  scontrol resume "$job"
  wait_until is_thawed "$job"
  job=$(as_user user1 sbatch --parsable --wrap "trap 'touch cleaned; exit' TERM; $READ & wait")
  freshly_frozen "$job"
  scancel "$job"
  wait_until -t 10 job_is "$job" CANCELLED
  [[ -e cleaned ]]
  freshly_frozen "$requeued"
  scontrol requeue "$requeued"
  wait_until -t 10 job_is "$requeued" PENDING
  job_is "$other" RUNNING
}

@test "it leaves alone the jobs that it must, and keeps the others within their time limits" {
  start --iogate 'RuleName=urgent JobName=urgent Brake=no'
  limited=$(reader -t 1)
  exempt=("$(reader -J urgent)" "$(reader -N 2)")
  exempt+=("$(as_user user1 sbatch --parsable -o /dev/null --wrap "iogate transfer -- $READ")")
  daemon_start interactive srun -J interactive bash -c "$READ"
  computing=$(submit --wrap 'sleep 600')
  wait_until job_shows "$limited" '.paused_seconds > 5.5'
  sleep 1
  stays 4 is_thawed "$limited"
  job_shows "$limited" '.paused_seconds <= 6.1'
  exempt+=("$(squeue -h -n interactive -o %i)")
  for job in "${exempt[@]}"; do job_shows "$job" '.paused_seconds == 0 and .streams > 0'; done
  top_shows "any(.jobs[]; .job_number == $computing and .paused_seconds == 0)"
}

@test "observe mode only shows what it would do" {
  start --sched iogate_mode=observe
  jobs=("$(reader)" "$(reader)" "$(reader)")
  wait_until top_shows 'any(.jobs[]; .would_pause and .would_pause_seconds > 1)'
  for job in "${jobs[@]}"; do is_thawed "$job"; done
  top_shows 'all(.jobs[]; .paused_seconds == 0 and .state != "paused")'
}

@test "iogate check says why a site cannot brake" {
  cluster_create --iogate 'StorageName=se1 Slots=1 Brake=yes'
  run iogate check
  [[ $output == *'Brake=yes cannot pause jobs: there is no JobService'* ]]
  gate_set JobService=127.0.0.1:7700
  run iogate check
  [[ $output == *'ProctrackType=proctrack/linuxproc gives jobs no cgroup to freeze'* ]]
}
