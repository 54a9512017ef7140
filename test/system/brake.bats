#!/usr/bin/env bats
# The brake under cgroup v1, with real jobs that read from a real XRootD server.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service
load braking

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
job_shows() { top_shows "any(.jobs[]; .job_number == $1 and .storage == \"se1\" and ($2))"; }
status_says() { [[ $(iogate status) =~ $1 ]]; }
metric() { curl -fsS http://127.0.0.1:9700/metrics | awk -v name="$1{" 'index($0, name) == 1 { print $2 }'; }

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
  wait_until status_says 'se1: the brake is pausing [1-3] job step'
  wait_until jobs_number 0
  for n in 1 2 3; do cmp "$CLUSTER_DIR/data/random" "copy$n"; done
  expect "$job" '.paused_seconds > 1'
  iogate explain "$job" | grep 'the brake has paused it for'
  [[ $(metric iogate_brake_paused_seconds_total) != 0 ]]
  lets_go() { [[ $(metric iogate_brake_engaged) == 0 ]]; }
  wait_until lets_go
}

@test "it leaves alone the jobs that it must, and slows all the steps of any other" {
  start --iogate 'RuleName=urgent JobName=urgent Brake=no' --iogate 'RuleName=typed JobType=x Brake=no'
  exempt=("$(reader -J urgent)" "$(reader --io-tags=JobType=x)")
  exempt+=("$(as_user user1 sbatch --parsable -o /dev/null --wrap "iogate transfer -- $READ")")
  mkfifo keys
  daemon_start terminal bash -c 'script -qc "$0" /dev/null <>keys' "srun -J terminal --pty $READ"
  daemon_start plain setpriv --reuid user1 srun -J plain bash -c "$READ"
  wide=$(as_user user1 sbatch --parsable -o wide.out -N 2 --wrap "srun $READ")
  computing=$(submit --wrap 'sleep 600')
  wait_until job_shows "$wide" '.paused_seconds > 5'
  wait_until job_shows "$(squeue -h -n plain -o %i)" '.paused_seconds > 5'
  exempt+=("$(squeue -h -n terminal -o %i)")
  for job in "${exempt[@]}"; do wait_until job_shows "$job" '.paused_seconds == 0 and .streams > 0'; done
  wait_until top_shows "any(.jobs[]; .job_number == $computing and .paused_seconds == 0)"
  [[ $(<wide.out) == "iogate: se1 is overloaded and this job's user has more than a fair share"* ]]
  [[ $(wc -l <wide.out) == 1 ]]
  grep -c '^iogate: se1 is overloaded' "$CLUSTER_DIR/log/plain.log" | grep -x 1
}

@test "a user who reads one file is never slowed, even if nobody else can be" {
  start --iogate 'RuleName=urgent JobName=urgent Brake=no' \
    --iogate 'StorageName=se1 Default=yes Slots=4 Hosts=localhost:1094 Brake=yes'
  reader -J urgent -a 1-8
  light=$(as_user user2 sbatch --parsable -o /dev/null --wrap "$READ")
  engaged() { [[ $(metric iogate_brake_engaged) == 1 ]]; }
  wait_until engaged
  wait_until job_shows "$light" '.streams > 0.5'
  stays 6 job_shows "$light" '.paused_seconds == 0'
}

@test "it lets go of a load that others cause, and tries again" {
  load_set se1 4
  start --iogate "StorageName=se1 Default=yes Slots=4 Hosts=localhost:1094 Brake=yes $(load_source se1)"
  jobs=("$(reader)" "$(reader)" "$(reader)" "$(reader)")
  wait_until job_shows "${jobs[0]}" '.paused_seconds > 0'
  rests() { [[ $(metric iogate_brake_resting) == 1 ]]; }
  wait_until rests
  before=$(metric iogate_brake_paused_seconds_total) began=$SECONDS
  wait_until -t 90 refute rests
  wait_until rests
  awk "BEGIN { paused = $(metric iogate_brake_paused_seconds_total) - $before; print paused
    exit !(paused > 1 && paused < 0.25 * 4 * $((SECONDS - began))) }"
}

@test "off ends every pause and wait, though iogate.conf has a typo and StateDir hangs" {
  mkdir "$CLUSTER_DIR/slow"
  daemon_start bindfs bindfs -f --perms=a+r "$CLUSTER_DIR/state" "$CLUSTER_DIR/slow"
  wait_until mountpoint -q "$CLUSTER_DIR/slow"
  start --iogate "StateDir=$CLUSTER_DIR/slow" --iogate StaleAfter=60 --iogate 'StorageName=shut Slots=1'
  iogate override shut --close
  job=$(reader --wrap "for n in 1 2 3 4; do $READ & done; wait")
  # Once it pauses a job, the service has been through several polls since the closure.
  wait_until is_paused "$job"
  waiter=$(as_user user2 sbatch --parsable --wrap 'sleep 2; iogate transfer --storage shut -- touch moved')
  wait_until top_shows "any(.jobs[]; .job_number == $waiter and .state == \"waiting\")"
  wait_until is_paused "$job"
  echo 'StorageNmae=se2' >>"$CLUSTER_DIR/iogate.conf"
  daemon_signal bindfs STOP
  wait_until is_paused "$job"
  cluster_set SchedulerParameters=iogate_mode=off
  both_go_on() { [[ -e moved ]] && is_free "$job"; }
  wait_until -t 3 both_go_on
  stays 4 is_free "$job"
}

@test "a node that lacks iogate-brake says so, and its jobs run on" {
  install_copy "$CLUSTER_PREFIX"
  rm "$(cluster_plugins)/iogate-brake"
  start
  reader -a 1-3
  wait_until logged nodes 'cannot be paused: iogate-brake is not installed'
  stays 2 top_shows 'all(.jobs[]; .paused_seconds == 0)'
}

@test "observe mode only shows what it would do" {
  start --sched iogate_mode=observe
  jobs=("$(reader)" "$(reader)" "$(reader)")
  wait_until top_shows 'any(.jobs[]; .would_pause and .would_pause_seconds > 1)'
  wait_until status_says 'se1: the brake would pause'
  for job in "${jobs[@]}"; do is_free "$job"; done
  top_shows 'all(.jobs[]; .paused_seconds == 0 and .state != "paused")'
}

@test "iogate check says why a site cannot brake" {
  cluster_create --iogate 'StorageName=se1 Slots=1 Brake=yes'
  run iogate check
  [[ $output == *'Brake=yes cannot pause jobs: there is no JobService'* ]]
  gate_set JobService=127.0.0.1:7700
  echo CgroupPlugin=cgroup/v2 >"$CLUSTER_DIR/cgroup.conf"
  run iogate check
  [[ $output == *'ProctrackType=proctrack/linuxproc'* ]]
}
