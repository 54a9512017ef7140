#!/usr/bin/env bats
# setups: bb select

load gate_helpers

@test "a thousand held jobs keep neither the main scheduler nor backfill from a CPU job" {
  gate_start Slots=8 1.32
  seq 1000 | xargs -P 4 -I{} sbatch -Q -o /dev/null -t 5 --mem=10 --comment=IOWeight=1 payload io 1
  wait_until held_number 1000
  [[ $(squeue -h -o %r | sort -u) == 'iogate: se1 load too high' ]]
  wait_until se_is se1 '.state == "overloaded" and .held == 1000 and .running == 0'

  # The main scheduler reaches a later job in its first pass, as that is all it has to look at.
  job cpu 600 '' -N2 -n16 -t 5
  wait_until started 1 cpu
  [[ $(sdiag | awk '/Last queue length/ { print $NF; exit }') == [01] ]]

  # With the whole cluster taken, backfill would plan the held jobs if it saw them.
  cluster_set SchedulerParameters=bf_interval=1,bf_max_time=30
  ctld_reconfigure
  job waits 600 '' -n16 -t 5
  backfill_planned() { [[ $(squeue -h -n waits -O SchedNodes:0) == 'n[1-2]' ]]; }
  wait_until backfill_planned
  [[ $(squeue -h -t PD -n payload -O SchedNodes:0,StartTime:0 | sort -u) == '(null)N/A' ]]
  [[ $(sdiag | awk '/Last queue length/ { print $NF }' | xargs) == [01]' 1' ]]
  started 0 io
}

@test "jobs at the CPU-bound threshold are counted and never held" {
  gate_start Slots=1 1.5
  jobs_of 3 light 600 IOWeight=0.1 -c4
  job io 600 'CPUWeight=0.8'
  wait_until started 3 'light.'
  wait_until se_is se1 '.slots_used == 1.2 and .running == 3 and .held == 1'
  started 0 io
}

@test "when the load falls, jobs leave in priority order, paced and within the budget" {
  gate_start 'Slots=8 Pace=0.125' 1.5
  for nice in 9 2 7 0 11 4 1 10 5 8 3 6; do job "io$nice" 600 IOWeight=1 --nice=$((nice - 100)); done
  wait_until held_number 12
  load_set se1 0.7
  wait_until started 8 'io.*'
  stays 2 started 8 'io.*'
  [[ $(start_order 'io.*' | tr ' ' '\n' | sort | xargs) == 'io0 io1 io2 io3 io4 io5 io6 io7' ]]
  # Four slots start at once and then one a second. Slurm's start times have whole seconds.
  mapfile -t at < <(SLURM_TIME_FORMAT=%s squeue -h -t R -S -p -o %S)
  is "${at[7]} - ${at[0]} >= 3"
  [[ $(printf '%s\n' "${at[@]}" | sort -n | xargs) == "${at[*]}" ]]
  [[ $(squeue -h -t PD -o %r | sort -u) == 'iogate: se1 slots in use' ]]
  for id in $(squeue -h -t PD -o %i); do wait_until figures_match "$id" '^iogate: se1 slots 8 \+ 1 > 8$'; done
  finish io3
  wait_until started 1 io8
  [[ $(peak 'io.*') == 8 ]]
}

@test "one budget covers arrays, multi-core jobs, srun and salloc" {
  gate_start Slots=4 0.7
  job array 1 IOWeight=1 --array=1-8
  COST=2 jobs_of 3 wide 1 IOWeight=0.5 -c4
  COST=3 job tasks 1 IOWeight=1 -n3
  srun --mem=10 --comment=IOWeight=1 -c2 ./payload srun 1 2 3>&- &
  salloc --mem=10 --comment=IOWeight=1 -n2 ./payload salloc 1 2 3>&-
  wait $!
  wait_until ended 14 '.*'
  [[ $(peak '.*') == 4 ]]
  wait_until se_is se1 '.slots_used == 0 and .started == 14 and .completed == 14'
}

@test "a heterogeneous job waits and starts as a whole" {
  gate_start Slots=4 0.7 --nodes 3 --sched bf_interval=1,bf_max_time=30
  job first 600 IOWeight=1 -c2
  wait_until started 1 first
  het=$(sbatch --parsable -o /dev/null --mem=10 -n1 --comment=IOWeight=0 : \
    --mem=10 -n2 --comment=IOWeight=1 : \
    --mem=10 -n1 --comment=IOWeight=1 payload het 600)
  wait_until held_number 3
  wait_until figures_match "$het+0" 'slots 2 \+ 3 > 4'
  iogate explain --json "$het+0" | jq -e ".job == \"$het+0\" and .io_weight == 0"
  job cpu 600 ''
  wait_until started 1 cpu
  finish first
  wait_until started 1 het
  wait_until se_is se1 '.slots_used == 3'
  [[ $(squeue -h -j "$het" -O RestartCnt:0 | sort -u) == 0 ]]
}

@test "a suspended job keeps its slots, and a requeued one passes the gate again" {
  gate_start Slots=1 0.7
  first=$(job first 600 IOWeight=1)
  wait_until started 1 first
  second=$(job second 600 IOWeight=1)
  scontrol suspend "$first"
  wait_until held_number 1
  stays 2 started 0 second
  scontrol resume "$first"
  scontrol requeue "$first"
  wait_until started 1 second
  wait_until job_is "$first" PENDING
  # A node refuses a job that starts again within the second in which it was requeued.
  scontrol update JobId="$first" StartTime=now+2
  wait_until figures_match "$first" 'slots 1 \+ 1 > 1'
  scancel "$second"
  wait_until started 2 first
}

@test "neither release nor update gets a job past the gate" {
  gate_start Slots=8 1.5
  id=$(AS=user1 job io 600 IOWeight=1)
  wait_until held_number 1
  for _ in 1 2 3 4 5; do
    scontrol release "$id"
    as_user user1 scontrol update JobId="$id" TimeLimit=$((--minutes + 100))
    scontrol update JobId="$id" Priority=99999
    job cpu 0 ''
    sleep 0.3
  done
  wait_until started 5 cpu
  wait_until held_number 1
  started 0 io
}

@test "released jobs that cannot start keep no budget from the others" {
  gate_start Slots=2 1.5 --conf Licenses=scarce:1 --conf 'PartitionName=other Nodes=n2' \
    --conf 'PartitionName=main Nodes=n1 Default=YES'
  job hog 600 '' -p other -n8
  job holder 600 '' -L scarce
  wait_until started 2 'hog|holder'
  jobs_of 15 nodes 600 IOWeight=1 -p other -c2
  jobs_of 15 licence 600 IOWeight=1 -L scarce
  jobs_of 6 free 1 IOWeight=1
  load_set se1 0.7
  wait_until -t 40 ended 6 'free.'
  [[ $(peak 'free.') == 2 ]]
  started 0 'nodes.*|licence.*'
}

@test "srun --immediate says why it fails" {
  gate_start Slots=8 1.32
  run ! srun --immediate --comment=IOWeight=1 true
  [[ $output == *'iogate: se1 load 1.32 >= 1.00; without --immediate the job would wait'* ]]
  run ! salloc --immediate --comment=IOWeight=1 true
  [[ $output == *'iogate: se1 load 1.32'* ]]
  srun --immediate --comment=IOWeight=0 true
  run ! sbatch --comment=IOWeight=1 --mem=999G --wrap true
  [[ $output == *"not available"* ]]
}

@test "a varying load leaves one reason in squeue, and its figure in explain" {
  gate_start Slots=8 1.2
  for load in 1.30 1.75 1.10; do
    load_set se1 $load
    job "io$load" 600 IOWeight=1
    wait_until figures_match 1 "^iogate: se1 load $load >= 1.00"
  done
  wait_until held_number 3
  [[ $(squeue -h -o %r | sort -u) == 'iogate: se1 load too high' ]]
}
