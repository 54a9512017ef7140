#!/usr/bin/env bats
# Time that iogate takes from a job, it gives back. Slurm looks for jobs that are over their limit
# twice a minute, so one that is to outlast a limit of a minute must run for over 90 seconds.
# shellcheck disable=SC2016

load helpers
load accounting
load measuring
load job_service
load transfers

# create [CLUSTER_OPTION...]: the SE "shut" is closed once the cluster has booted.
create() {
  cluster_create --sched batch_sched_delay=0 --iogate JobService=127.0.0.1:7700 --iogate Learn=no \
    --iogate 'StorageName=se1 Default=yes Slots=1' --iogate 'StorageName=shut Slots=8' \
    --iogate Listen=127.0.0.1:9700 "$@"
}
boot() {
  cluster_boot
  service_start
  iogate override shut --close
  wait_until metric_is iogate_transfer_slots 0 shut
}

# waiter NAME SBATCH_ARGUMENT...: a job that waits for the closed SE, and then makes the file NAME.
waiter() {
  as_user user1 sbatch --parsable -J "$1" -o "$1.out" "${@:2}" \
    --wrap "iogate transfer --storage shut -- touch $1"
}
limit_is() { [[ $(job_field "$1" TimeLimit) == "$2" ]]; }
run_again() {
  wait_until job_is "$1" PENDING
  sleep 2
  scontrol release "$1"
  scontrol update JobId="$1" StartTime=now
}
in_minutes() { date -d "+$1 minutes" +%FT%T; }

@test "jobs that wait or are slowed past their time limit still save their results" {
  create --iogate 'StorageName=busy Slots=1' \
    --iogate 'StorageName=se1 Default=yes Slots=1 Hosts=localhost:1094 Brake=yes'
  use_v1
  plug_in service=127.0.0.1:7700
  boot
  xrootd_start 4m
  truncate -s 1T "$CLUSTER_DIR/data/endless"
  submit --wrap 'iogate transfer --storage busy -- sh -c "touch holds; sleep 50"'
  wait_until test -e holds
  # Each needs 45 of its 60 seconds, and loses 50 or more.
  local -A job
  job[queued]=$(as_user user1 sbatch --parsable -t 1 -o queued.out \
    --wrap 'iogate transfer --storage busy -- true && sleep 45 && touch queued')
  job[closed]=$(as_user user1 sbatch --parsable -t 1 -o closed.out \
    --wrap 'sleep 45; iogate transfer --storage shut -- touch closed')
  job[in_step]=$(as_user user1 sbatch --parsable -t 10 -o in_step.out --wrap \
    'srun -t 1 sh -c "sleep 45; iogate transfer --storage shut -- touch in_step"')
  cat >work <<'END'
#!/bin/bash
for n in 1 2 3 4; do XRD_CPCHUNKSIZE=131072 xrdcp -sf root://localhost//endless /dev/null & done
# It counts only the ticks that it is not paused for.
for ((tick = 0; tick < 420; tick++)); do read -rt 0.1 <> <(:); done
touch slowed
END
  job[slowed]=$(as_user user1 sbatch --parsable -t 1 -o slowed.out work)
  sleep 95
  iogate override shut --clear
  wait_until jobs_number 0
  for name in queued closed in_step slowed; do
    [[ -e $name ]]
    job_is "${job[$name]}" COMPLETED
    [[ $(grep -c "The job's time limit grows" "$name.out") == 1 ]]
  done
  limit_is "${job[slowed]}" 2:00
  iogate explain --json "${job[slowed]}" |
    jq -e '.time_given_back_seconds == 60 and .paused_seconds > 50'
  as_user user1 iogate explain "${job[closed]}" | grep 'its time limit has grown by 60 s'
}

@test "no time is given into a reservation or past a deadline, and then none is taken" {
  create
  boot
  scontrol create reservation ReservationName=own Nodes=n2 Users=user1 StartTime=now Duration=3
  scontrol create reservation ReservationName=repair Nodes=n1 Users=root Flags=maint \
    StartTime="$(in_minutes 3)" Duration=60
  sleep 1
  tight=("$(waiter repair -w n1 -t 2)" "$(waiter own --reservation=own -t 2)")
  roomy=$(waiter roomy -w n1 -t 1)
  wait_until -t 20 test -e repair -a -e own
  for job in "${tight[@]}"; do limit_is "$job" 2:00; done
  grep "without a transfer slot: the job's time limit cannot grow any more (shut: closed" own.out
  wait_until limit_is "$roomy" 2:00
  [[ ! -e roomy ]]
  wait_until jobs_number 1
  scontrol delete ReservationName=own
  job=$(waiter deadline -w n2 -t 5 --deadline=now+330seconds)
  wait_until -t 20 test -e deadline
  limit_is "$job" 5:00
}

@test "a restart keeps what was given, a requeue restores the limit, and a cut gains nothing" {
  create
  boot
  job=$(waiter requeued -t 10) cut=$(waiter cut -t 10) endless=$(waiter endless)
  wait_until limit_is "$job" 11:00
  wait_until limit_is "$cut" 11:00
  ctld_restart
  limit_is "$job" 11:00
  # slurmctld answers before the gate does.
  wait_until explained "$job" '.time_given_back_seconds == 60'
  scontrol requeuehold "$job"
  wait_until limit_is "$job" 10:00
  as_user user1 scontrol update JobId="$cut" TimeLimit=3
  wait_until limit_is "$cut" 4:00
  limit_is "$endless" UNLIMITED
  run_again "$job"
  wait_until limit_is "$job" 11:00
  [[ ! -e requeued && ! -e cut && ! -e endless ]]
}

@test "under slurmdbd, the books follow the limit, and TRES minutes bound it" {
  create
  dbd_start
  accounts add qos short MaxWall=10
  accounts add qos counted MaxTRESMins=cpu=10
  accounts add account vo1
  accounts add user user1 account=vo1 qos=normal,short,counted GrpTRESRunMins=cpu=1000
  boot
  booked() {
    scontrol show assoc_mgr flags=assoc users=user1 | grep -A 12 UserName=user1 |
      grep "GrpTRESRunMins=cpu=1000($1)"
  }
  recorded() { [[ $(sacct -nXP -j "$1" -o Timelimit) == "$2" ]]; }
  counted=$(waiter counted --qos counted -t 10)
  wait_until -t 20 job_is "$counted" COMPLETED
  limit_is "$counted" 10:00
  job=$(waiter short --qos short -t 10 -c 2)
  wait_until limit_is "$job" 11:00
  booked 22
  wait_until recorded "$job" 00:11:00
  scontrol requeuehold "$job"
  wait_until limit_is "$job" 10:00
  wait_until booked 0
  run_again "$job"
  wait_until limit_is "$job" 11:00
  iogate override shut --clear
  wait_until job_is "$job" COMPLETED
  wait_until booked 0
}

@test "a wait for a service that is away is given back too" {
  create
  cluster_boot
  job=$(as_user user1 sbatch --parsable -t 1 -o away.out \
    --wrap 'sleep 45; iogate transfer -- sleep 12; touch saved')
  wait_until -t 130 test -e saved
  wait_until job_is "$job" COMPLETED
  limit_is "$job" 2:00
  grep 'running without a transfer slot: no job service' away.out
}
