#!/usr/bin/env bats
# setups: bb select
# FAULT_SEED chooses the workload and the order of the faults.

load gate_helpers

state=$CLUSTER_DIR/state

setup() {
  common_setup
  mount -t tmpfs -o "size=2m,mode=3775,uid=$(id -u slurm),gid=$(id -g iogate)" tmpfs "$state"
}

teardown() {
  umount --lazy "$state"
  common_teardown
}

# Submits the next few jobs of a mixed workload. IO-bound ones are labelled io*.
feed() {
  local count cpus
  for ((count = 0; count < 4; count++)); do
    cpus=$((1 + RANDOM % 3))
    case $((RANDOM % 4)) in
      0) job "cpu$((++jobs))" 1 '' ;;
      1) job "io$((++jobs))" 1 "IOWeight=1; InputData=\"/vo/file$((RANDOM % 2))\"" ;;
      *) COST=$cpus job "io$((++jobs))" 1 IOWeight=1 -c "$cpus" ;;
    esac >/dev/null
  done
}

restart_controller() { ctld_restart; }
reconfigure() { ctld_reconfigure; }

# Slurm itself runs a job again if it dies before it has saved the job's start or end, so the jobs
# stand still until it has.
kill_controller() {
  touch pause
  scontrol update PartitionName=main State=DOWN
  settled() { (($(count_jobs -t R,CG) == $(grep -c ' start ' events) - $(grep -c ' end ' events))); }
  wait_until stays 1 settled
  ctld_crash
  ctld_start
  scontrol update PartitionName=main State=UP
  rm pause
}

kill_monitor() {
  monitor_kill
  wait_until se_is se1 '.state == "unknown"'
  monitor_start
}

damage_files() {
  monitor_stop
  local file
  for file in snapshot status front overrides controllers; do
    if ((RANDOM % 2)); then head -c 300 /dev/urandom; else echo -n '{"version":1,"reso'; fi >junk
    # In one step, because the gate is replacing some of these files too.
    install -o iogate -g iogate -m 664 junk "$state/junk"
    mv "$state/junk" "$state/$file.json"
  done
  # The folder is sticky, so the gate can replace only files that it owns.
  chown slurm "$state"/{status,front}.json
  wait_until logged slurmctld 'snapshot.json: not JSON'
  rm "$state/overrides.json"
  monitor_start
}

fill_disk() {
  # A file that is being replaced as the disk fills frees enough room for every later write.
  gate_finds_it_full() {
    refute dd if=/dev/zero bs=4k status=none >>"$state/ballast" 2>/dev/null &&
      logged slurmctld 'No space left on device'
  }
  wait_until gate_finds_it_full
  rm "$state/ballast"
}

jump_clocks() {
  monitor_stop
  local jump
  for jump in 86400 -86400; do
    echo "{\"version\":1,\"resources\":[{\"name\":\"se1\",\"time\":$((EPOCHSECONDS + jump)),
      \"load\":0,\"budget\":1000}]}" >"$state/snapshot.json"
    wait_until se_is se1 '.state == "unknown" and .slots == 2'
  done
  monitor_start
}

break_source() {
  load_freeze se1
  rm "$CLUSTER_DIR/load/se1.json"
  "$@" "$CLUSTER_DIR/load/se1.json"
  wait_until se_is se1 '.state == "unknown"'
  load_set se1 0.3
}
hang_source() { break_source mkfifo; }
flood_source() { break_source truncate -s 2G; }

all_ran_once() {
  wait_until -t 120 jobs_number 0
  [[ $(awk '{ print $2, $3 }' events | sort | uniq -u | wc -l) == $((2 * jobs)) ]]
  [[ $(wc -l <events) == $((2 * jobs)) ]]
  is "$(peak 'io.*') <= 4 && $(peak 'io.*') >= 3"
  wait_until se_is se1 '.slots_used == 0 and .held == 0 and .state == "underused"'
  refute logged slurmctld 'internal error'
}

@test "through a run of faults every job runs once and the budget holds" {
  RANDOM=${FAULT_SEED:-${#CLUSTER_SETUP}}
  gate_start Slots=4 0.3 --sched iogate_same_file=2,iogate_same_file_window=2 --iogate StaleAfter=3
  faults=(restart_controller reconfigure kill_controller kill_monitor damage_files fill_disk
    jump_clocks hang_source flood_source)
  while ((${#faults[@]})); do
    next=$((RANDOM % ${#faults[@]}))
    echo "fault: ${faults[next]}"
    feed
    "${faults[next]}"
    wait_until se_is se1 '.load == 0.3'
    faults=("${faults[@]:0:next}" "${faults[@]:next+1}")
  done
  all_ran_once
}

@test "a backup controller takes over the counts, and gives them back" {
  # A backup on Slurm 22.05 starts jobs only through backfill.
  gate_start Slots=4 0.3 --conf MessageTimeout=4 --sched bf_interval=1,bf_max_time=30
  backup_start
  touch pause
  jobs=8
  jobs_of 8 io 1 IOWeight=1
  wait_until started 4 'io.'
  scontrol takeover
  wait_until logged slurmctld-backup 'se1 is underused.*slots 4 of 4, 4 running, 4 held'
  # Jobs that came before the nodes had registered again may have stepped aside.
  finish "$(start_order 'io.' | cut -d ' ' -f 1)"
  wait_until started 5 'io.'
  daemon_stop slurmctld
  ctld_start
  wait_until logged slurmctld 'se1 is underused.*slots 4 of 4, 4 running, 3 held'
  rm pause
  all_ran_once
}
