#!/usr/bin/env bats
# setups: bb select
# The first in line keeps its turn, and each job is charged for what it gets.

load gate_helpers

# wide_job_waits SLOTS WEIGHT: four IO-bound and four CPU-bound jobs fill the nodes, and a job for
# all of them is next. The later jobs are too long to be backfilled, so Slurm alone starts none of
# them before it.
wide_job_waits() {
  gate_start "Slots=$1 Pace=1" 0.7 --cpus 4 --sched bf_interval=1,bf_max_time=30
  jobs_of 4 io 600 IOWeight=1 -t 5
  jobs_of 4 cpu 600 '' -t 5
  wait_until started 8 'io.|cpu.'
  COST=$(awk "BEGIN { print 8 * $2 }") job wide 600 "IOWeight=$2" -n8 -t 5
  jobs_of 3 later_io 600 IOWeight=1 -t 60 --nice=10
  jobs_of 3 later_cpu 600 '' -t 60 --nice=10
  stays 2 none_overtook
}

none_overtook() { jobs_number 0 -t R -n "$(echo later_{io,cpu}{1..3} | tr ' ' ,)"; }

# drain LABEL...: ends these jobs, and nothing takes their place.
drain() {
  finish "$@"
  wait_until jobs_number 0 -n "$(tr ' ' , <<<"$*")"
  stays 2 none_overtook
}

wide_job_is_next() {
  finish "$@"
  next_started() { ! started 0 'wide|later.*'; }
  wait_until next_started
  [[ $(start_order 'wide|later.*') == wide ]]
  is "$(peak 'io.|wide') <= 8"
}

load_becomes() {
  load_set se1 "$1"
  wait_until se_is se1 ".state == \"$2\""
}

@test "a job for all nodes keeps its turn through short overloads" {
  wide_job_waits 8 0.3
  for number in 1 2 3; do
    load_becomes 1.1 overloaded
    drain "io$number" "cpu$number"
    load_becomes 0.7 normal
    stays 1 none_overtook
  done
  wide_job_is_next io4 cpu4
}

@test "a job for which the nodes have drained does not start during an overload" {
  wide_job_waits 8 0.3
  scancel -t PD -n later_cpu1 && scancel -t PD -n later_cpu2 && scancel -t PD -n later_cpu3
  load_becomes 1.1 overloaded
  drain io{1..4} cpu{1..4}
  stays 2 jobs_number 0 -t R
  load_set se1 0.7
  wide_job_is_next
}

@test "nodes drain for a job that needs all of them and the whole budget, when slots come free last" {
  wide_job_waits 8 1
  drain cpu1 cpu2 io1
  drain cpu3 cpu4 io2
  wide_job_is_next io3 io4
}

@test "nodes drain for a job that needs all of them and the whole budget, when nodes come free last" {
  wide_job_waits 8 1
  drain io1 io2 cpu1
  drain io3 io4 cpu2
  wide_job_is_next cpu3 cpu4
}

@test "a first in line whose nodes are free does not start over the budget" {
  gate_start 'Slots=8 Pace=1' 0.7 --sched bf_interval=1,bf_max_time=30
  job io 600 IOWeight=1 -t 5
  job cpu 600 '' -n15 -t 5
  wait_until started 2 'io|cpu'
  COST=8 job wide 600 IOWeight=1 -n8 -t 5
  stays 2 started 0 wide
  finish cpu
  wait_until jobs_number 0 -n cpu
  stays 3 started 0 wide
  job short 0 '' -t 1
  wait_until ended 1 short
  wide_job_is_next io
}

@test "a job in a reservation that has begun goes first in line" {
  gate_start Slots=1 0.7
  scontrol create Reservation=course StartTime=now Duration=60 Nodes=n2 Users=user1
  job holder 600 IOWeight=1
  wait_until started 1 holder
  jobs_of 3 earlier 600 IOWeight=1 --nice=-100
  AS=user1 job reserved 600 IOWeight=1 --reservation=course
  wait_until se_is se1 '.held == 4'
  finish holder
  wait_until started 2 '.*'
  [[ $(start_order '.*') == 'holder reserved' ]]
}

# charged CPUS SBATCH_OPTION...: each such job gets that many CPUs. With a budget one slot short of
# three jobs, a third would fit if it were judged by the one CPU that it asks for.
charged() {
  COST=$1 jobs_of 4 io 600 IOWeight=1 "${@:2}"
  two_run() { (($(count_jobs -t R) >= 2)); }
  wait_until two_run
  [[ $(squeue -h -t R -o %C | sort -u) == "$1" ]]
  stays 3 jobs_number 2 -t R
  wait_until se_is se1 ".slots_used == 2 * $1 and .held == 2"
  ctld_restart
  finish io1
  wait_until started 3 'io.'
  wait_until se_is se1 ".slots_used == 2 * $1 and .held == 1"
  [[ $(peak 'io.') == $((2 * $1)) ]]
}

@test "the CPUs that come with a GPU are charged" {
  gate_create 'Slots=11 Pace=1' --node Gres=gpu:2 --conf GresTypes=gpu
  mknod "$CLUSTER_DIR/gpu0" c 1 3
  mknod "$CLUSTER_DIR/gpu1" c 1 5
  echo "Name=gpu File=$CLUSTER_DIR/gpu[0-1]" >"$CLUSTER_DIR/gres.conf"
  gate_boot 0.7
  charged 4 --gpus=1 --cpus-per-gpu=4
}

@test "the threads that fill a core are charged" {
  gate_start 'Slots=5 Pace=1' 0.7 --node ThreadsPerCore=2
  charged 2
}

@test "the CPUs that are added for memory over MaxMemPerCPU are charged" {
  gate_start 'Slots=11 Pace=1' 0.7 --conf SelectTypeParameters=CR_Core_Memory --conf MaxMemPerCPU=100
  charged 4 --mem-per-cpu=400
}

@test "the CPUs that are added for memory over a partition's MaxMemPerCPU are charged" {
  gate_start 'Slots=11 Pace=1' 0.7 --conf SelectTypeParameters=CR_Core_Memory \
    --conf 'PartitionName=main Nodes=ALL Default=YES MaxMemPerCPU=100'
  charged 4 --mem=400
}
