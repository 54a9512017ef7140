#!/usr/bin/env bats
# setups: bb select
# The gate beside slurmdbd's limits and fair share. WORKLOAD_SEED chooses the random workload.

load gate_helpers
load accounting

# accounting_start LOAD [SE1_KEYS]
accounting_start() {
  gate_create "Slots=8 Pace=1 ${2-}" --cpus 16 --sched bf_interval=1,bf_max_time=30 \
    --conf PriorityWeightFairshare=1000 --conf PriorityWeightQOS=10000
  dbd_start
  accounts add qos urgent Priority=10
  accounts add qos narrow GrpTRES=cpu=4
  accounts add account large Fairshare=60
  # While nobody has used anything, only a share of 0 ranks lower.
  accounts add account small Fairshare=0
  accounts add user user1 Account=large Fairshare=0
  accounts add user user2 Account=large
  accounts add user user3 Account=small MaxJobs=2
  accounts modify cluster private set QOS=normal,urgent,narrow DefaultQOS=normal
  gate_boot "$1"
}

# random_jobs N: labelled CLASS_USER_QOS_CPUS_NUMBER, and each costing what the gate should charge.
random_jobs() {
  local number user qos cpus quarters class weight all_qos=(normal normal narrow)
  for ((number = 1; number <= $1; number++)); do
    user=user$((1 + RANDOM % 3)) qos=${all_qos[RANDOM % 3]} cpus=$((1 + RANDOM % 4))
    quarters=$((RANDOM % 5)) class=io
    ((quarters)) || class=cpu
    weight=$(awk "BEGIN { print $quarters / 4 }")
    AS=$user COST=$(awk "BEGIN { print $weight * $cpus }") \
      job "${class}_${user}_${qos}_${cpus}_$number" 1 "IOWeight=$weight" -c "$cpus" -q "$qos" -t 5
  done >/dev/null
}

# peak_of LABELS AWK_EXPRESSION: as peak, of something other than the cost. "cpus" is the job's.
peak_of() {
  events_of "$1" | awk "{ split(\$3, part, \"_\"); cpus = part[4]
    now += (\$2 == \"start\" ? 1 : -1) * ($2); if (now > most) most = now } END { print most + 0 }"
}

@test "a random workload keeps the budget and Slurm's limits, and passes a wide job that a QOS blocks" {
  RANDOM=${WORKLOAD_SEED:-${#CLUSTER_SETUP}}
  # With shares, a light user's job may pass a budget that a heavy user has filled.
  accounting_start 0.7 UserShares=no
  AS=user1 job io_holder 600 IOWeight=1 -q urgent -t 5
  wait_until started 1 io_holder
  wide=$(AS=user2 COST=8 job io_wide 1 IOWeight=1 -n8 -q urgent -t 5)
  load_set se1 1.5
  wait_until se_is se1 '.state == "overloaded"'
  random_jobs 36
  [[ $(squeue -h -t PD -S -p -o %i | head -n 1) == "$wide" ]]
  (($(sprio -h -o %F | sort -u | wc -l) > 1))

  accounts modify qos urgent set GrpJobs=1
  load_set se1 0.7
  wait_until -t 120 ended 36 '.*_user.*'
  started 0 io_wide
  finish io_holder
  wait_until jobs_number 0

  [[ $(awk '{ print $2, $3 }' events | sort -u | wc -l) == 76 && $(wc -l <events) == 76 ]]
  is "$(peak 'io_.*') <= 8 && $(peak 'io_(holder|user.*)') > 4"
  is "$(peak_of '.*_narrow_.*' cpus) <= 4"
  is "$(peak_of '.*_user3_.*' 1) <= 2"
  wait_until se_is se1 '.slots_used == 0 and .held == 0'
  all_recorded() { [[ $(sacct -aXn -S now-1hour -o State | grep -c COMPLETED) == 38 ]]; }
  wait_until all_recorded
}

limit_qos() { accounts modify qos urgent set GrpTRES=cpu=4; }
free_qos() { accounts modify qos urgent set GrpTRES=cpu=-1; }

@test "a first in line that comes under a QOS limit while it is held holds up nobody" {
  accounting_start 0.1
  steps_aside after limit_qos free_qos -q urgent
}

limit_account() { accounts modify account small set GrpTRES=cpu=4; }
free_account() { accounts modify account small set GrpTRES=cpu=-1; }

@test "a first in line that is over its association's limit holds up nobody" {
  accounting_start 0.1
  accounts add user root Account=small
  wait_until sbatch --test-only -A small --wrap true
  steps_aside before limit_account free_account -q urgent -A small
}
