#!/usr/bin/env bats
# setups: bb select
# Storage with room is used, whatever stands at the head of the line.

load gate_helpers

# driver NUMBER [SBATCH_OPTION...]: a job of weight 1 that submits one too, and waits for it.
driver() {
  submit -J "driver$1" --mem=10 --comment=IOWeight=1 \
    --wrap "sbatch --wait -o /dev/null --mem=10 --comment=IOWeight=1 ${*:2} payload child$1 0"
}

driver_with_wide_child() {
  gate_start "$1" 0.05 --sched iogate_max_wait=4
  driver 1 -c8
  wait_until jobs_number 1 -t all -n payload
  AS=user1 jobs_of 3 behind 0 IOWeight=1
  wait_until ended 4 'child1|behind.'
}

@test "a job that waits for a child as large as the budget blocks neither it nor other users" {
  driver_with_wide_child Slots=8
}

@test "a job that waits for a wide child does not block it under Controller=auto" {
  driver_with_wide_child 'Slots=8 Controller=auto'
}

@test "more waiting parents than slots all get their children run" {
  gate_start Slots=2 0.05 --sched iogate_max_wait=4
  for number in 1 2 3 4; do driver "$number"; done
  wait_until ended 4 'child.'
}

@test "overdue jobs pass the budget one at a time, and only on storage known to be underused" {
  gate_start 'Slots=1 FallbackSlots=1' 0.7 --sched iogate_max_wait=10 --iogate StaleAfter=3
  job stuck 600 IOWeight=1
  wait_until started 1 stuck
  job over 600 IOWeight=1 --array=1-3
  stays 12 started 0 over

  iogate override se1 --close
  wait_until se_is se1 '.note | test("closed")'
  load_set se1 0.05
  wait_until se_is se1 '.load == 0.05'
  stays 2 started 0 over

  load_freeze se1
  wait_until se_is se1 '.load == null'
  iogate override se1 --clear
  wait_until se_is se1 '.state == "unknown" and (.note | test("closed") | not)'
  stays 2 started 0 over

  load_set se1 0.05
  wait_until started 3 over
  # A tenth of iogate_max_wait is one second, the unit of Slurm's start times.
  [[ $(squeue -h -r -n over -o %S | sort -u | wc -l) == 3 ]]
}

obstacles_start() {
  gate_start 'Slots=8 Pace=1' 0.1 --cpus 16 --sched bf_interval=1,bf_max_time=30 --conf Licenses=scarce:1 \
    --conf 'PartitionName=other Nodes=ALL'
}

take_licence() { job licensee 600 '' -L scarce -t 5 && wait_until started 1 licensee; }
return_licence() { finish licensee; }

@test "a first in line whose licence is taken holds up nobody" {
  obstacles_start
  steps_aside before take_licence return_licence -L scarce
}

@test "a first in line whose licence is taken while it is held holds up nobody" {
  obstacles_start
  steps_aside after take_licence return_licence -L scarce
}

partition_down() { scontrol update PartitionName=other State=DOWN; }
partition_up() { scontrol update PartitionName=other State=UP; }

@test "a first in line whose partition is down holds up nobody" {
  obstacles_start
  steps_aside before partition_down partition_up -p other
}

@test "a first in line whose partition goes down while it is held holds up nobody" {
  obstacles_start
  steps_aside after partition_down partition_up -p other
}

drain_node() { scontrol update NodeName=n2 State=DRAIN Reason=repair; }
resume_node() { scontrol update NodeName=n2 State=RESUME; }

@test "a first in line that needs a drained node holds up nobody" {
  obstacles_start
  steps_aside before drain_node resume_node -N2
}

@test "a first in line whose node is drained while it is held holds up nobody" {
  obstacles_start
  steps_aside after drain_node resume_node -N2
}

reserve_for_later() {
  scontrol create Reservation=later StartTime=now+1hour Duration=120 Nodes=n2 Users=root
}
begin_reservation() { scontrol update Reservation=later StartTime=now; }

@test "a first in line whose reservation has not begun holds up nobody" {
  obstacles_start
  steps_aside before reserve_for_later begin_reservation --reservation=later
}

# The wide job would run into it, and the others end before it.
plan_maintenance() {
  scontrol create Reservation=works StartTime=now+30minutes Duration=600 Nodes=ALL Users=user3 \
    Flags=MAINT
}
cancel_maintenance() { scontrol delete Reservation=works; }

@test "a first in line that must wait for maintenance planned while it is held holds up nobody" {
  obstacles_start
  steps_aside after plan_maintenance cancel_maintenance
}
