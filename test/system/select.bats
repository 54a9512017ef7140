#!/usr/bin/env bats
# setups: select both

load gate_helpers

nodes_of() { events_of "$1" | awk '$2 == "start" { print $5 }' | sort | xargs; }

@test "nodes keep within their IO slots, and CPU jobs behind the IO jobs fill the rest" {
  gate_start 'Slots=100 Pace=1' 0.7 --sched iogate_node_slots=2,iogate_burst=0 \
    --iogate 'NodeName=n2 Slots=3'
  jobs_of 30 io 600 IOWeight=1
  job cpu 600 '' --array=1-11
  wait_until -t 25 started 11 cpu
  wait_until started 5 'io.*'
  [[ $(nodes_of 'io.*') == 'n1 n1 n2 n2 n2' ]]
  [[ $(sdiag) == *'Total backfilled jobs (since last slurm start): 0'* ]]
  scancel -n cpu
  wait_until reason_matches "$(squeue -h -n io30 -o %i)" 'iogate: se1 no free node has enough IO slots'
  wait_until figures_match "$(squeue -h -n io30 -o %i)" 'iogate: se1 no free node has 1 IO slots'
  finish io1 io2
  wait_until started 7 'io.*'
  [[ $(peak 'io.*' n1) == 2 && $(peak 'io.*' n2) == 3 ]]
}

@test "IO-bound and same-file jobs are spread over nodes" {
  gate_start 'Slots=100 Pace=1' 0.7 --nodes 3
  jobs_of 3 io 600 IOWeight=1
  wait_until started 3 'io.'
  jobs_of 3 same 600 'InputData="/vo/a.root"'
  wait_until started 3 'same.'
  [[ $(nodes_of 'io.') == 'n1 n2 n3' && $(nodes_of 'same.') == 'n1 n2 n3' ]]
}

@test "a job over the node limit, or tied to a full node, waits and then runs" {
  gate_start 'Slots=100 Pace=1' 0.7 --sched iogate_node_slots=2
  job first 600 IOWeight=1 -c2 -w n1
  job second 600 IOWeight=1 -w n2
  wait_until started 2 'first|second'
  big=$(job big 1 IOWeight=1 -c6)
  job tasks 1 IOWeight=1 -n4
  job tied 1 IOWeight=1 -w n1
  wait_until held_number 3
  [[ $(job_field "$big" PriorityLong) != 0 ]]
  sbatch --test-only --comment=IOWeight=1 -c6 --wrap true
  finish first
  wait_until ended 3 'big|tasks|tied'
  [[ $(nodes_of 'big|tasks|tied') == 'n1 n1 n1' ]]
}

@test "light jobs do not keep a heavy one from a node's slots" {
  gate_start 'Slots=100 Pace=1' 0.7 --nodes 1 --sched iogate_node_slots=4,iogate_burst=0
  for seconds in 1 2 3 4; do job early "$seconds" IOWeight=1; done
  wait_until started 4 early
  COST=4 job heavy 1 IOWeight=1 -N1 -c4
  job later 2 IOWeight=1 --array=1-100
  wait_until -t 30 ended 1 heavy
  [[ $(peak '.*') == 4 ]]
}

@test "a preempting IO job takes only the node that it runs on" {
  gate_start 'Slots=100 Pace=1' 0.7 --sched iogate_node_slots=4 --conf "
    PreemptType=preempt/partition_prio
    PreemptMode=CANCEL
    PartitionName=urgent Nodes=ALL PriorityTier=2"
  job kept 600 IOWeight=1 -p urgent -w n1
  job victim1 600 '' -w n1 -n7
  job victim2 600 '' -w n2 -n8
  wait_until started 3 '.*'
  job urgent 600 IOWeight=1 -p urgent -n4
  wait_until started 1 urgent
  [[ $(nodes_of urgent) == n2 ]]
  ended 0 victim1
}

# Prints what each job of a mixed, untagged workload was given.
mixed_allocations() {
  cluster_start --setup "$1" --nodes 4 --node 'Gres=card:2 RealMemory=8000' \
    --iogate 'StorageName=se1 Slots=1' --sched iogate_node_slots=1,batch_sched_delay=0 --conf "
    GresTypes=card
    SelectTypeParameters=CR_Core_Memory
    DefMemPerCPU=500
    PreemptType=preempt/partition_prio
    PreemptMode=CANCEL
    PartitionName=urgent Nodes=ALL PriorityTier=2" >&2
  scontrol create reservation Reservation=kept Nodes=n4 Users=root StartTime=now Duration=60 >&2
  local options id
  for options in '-n3' '--gres=card:2' '--exclusive' '--mem=5000' '-N2 -n4' '--gres=card:1 -c2' \
    '--reservation=kept -n2' '-p urgent -w n2 -n8' '-p urgent --gres=card:2 -w n1 -c2'; do
    # shellcheck disable=SC2086
    id=$(submit $options --wrap 'sleep 600')
    wait_until job_is "$id" RUNNING
  done
  wait_until jobs_number 0 -t CG
  scontrol -d show job | grep -Eo '^JobId=[0-9]+|JobState=[A-Z]+| Nodes=.*CPU_IDs.*'
  cluster_stop
}

@test "untagged jobs get exactly the allocations of stock Slurm" {
  stock=$(mixed_allocations stock)
  wrapped=$(mixed_allocations "$CLUSTER_SETUP")
  diff <(echo "$stock") <(echo "$wrapped")
  [[ $stock == *PREEMPTED* && $stock == *GRES=card* ]]
}

@test "adding and removing the wrapper loses no job, and clients stay silent" {
  gate_start Slots=8 0.7 --nodes 1 --cpus 2
  jobs_of 4 cpu 600 ''
  wait_until started 2 'cpu.'
  for setup in stock "$CLUSTER_SETUP"; do
    ctld_stop
    cluster_use "$setup"
    ctld_start
    jobs_number 2 -t R
    jobs_number 2 -t PD
  done
  finish cpu1 cpu2 cpu3 cpu4
  wait_until ended 4 'cpu.'
  wait_until jobs_number 0
  for command in sinfo squeue 'scontrol show node' 'sbatch --wrap true' 'srun -Q true' sprio; do
    # shellcheck disable=SC2086
    run -0 --separate-stderr as_user user1 $command
    [[ -z $stderr ]]
  done
  refute logged slurmd 'iogate:|select[/_]|libiogate'
}
