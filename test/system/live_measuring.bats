#!/usr/bin/env bats
# The node plugin's reports to the job service.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service

# The nodes have no iogate.conf, as on a cluster without shared files.
start() {
  create_measured --cpus 8 --iogate "StorageName=se1 Default=yes Slots=100 Hosts=localhost:1094" \
    --iogate "StorageName=disk Slots=100 Mount=$CLUSTER_ROOT/input"
  mkdir "$CLUSTER_DIR/bin" "$CLUSTER_DIR/node"
  ln -s ../{slurm,plugstack,cgroup}.conf "$CLUSTER_DIR/node/"
  printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$CLUSTER_DIR/node/slurm.conf" \
    "$(command -v slurmd)" >"$CLUSTER_DIR/bin/slurmd"
  chmod +x "$CLUSTER_DIR/bin/slurmd"
  PATH=$CLUSTER_DIR/bin:$PATH
  write_workloads
  cluster_boot
  truncate -s 1T "$CLUSTER_DIR/data/endless"
}

# shows JOB CONDITION: one of the job's entries in "iogate top" satisfies the jq CONDITION.
shows() {
  iogate top --json 2>/dev/null | jq -e "any(.jobs[]; .job_id == \"$1\" and ($2))" >/dev/null
}
gone() { iogate top --json | jq -e "all(.jobs[]; .job_id != \"$1\")" >/dev/null; }

@test "running jobs are reported by SE, across a collapse, new Hosts and a restart of the service" {
  start
  monitor_start
  xrootd_start 2m
  xrootd_start 2m 1095
  reader=$(as_user user1 sbatch --parsable -o /dev/null -N 2 --wrap \
    'srun xrdcp -sf root://localhost//endless /dev/null')
  other=$(submit --wrap 'xrdcp -sf root://localhost:1095//endless /dev/null')
  two_streams='.storage == "se1" and .user == "user1" and (.streams - 2 | fabs) < 0.2'
  wait_until shows "$reader" "$two_streams and .read_bytes_per_second > 1e5"
  wait_until shows "$other" '.storage == null and .read_bytes_per_second > 1e5'
  refute shows "$other" '.storage == "se1"'

  daemon_signal xrootd STOP
  wait_until shows "$reader" "$two_streams and .read_bytes_per_second == 0 and .wait_share > 0.9"

  monitor_kill
  gate_set "StorageName=se2 Slots=100 Hosts=127.0.0.1:1095"
  daemon_signal xrootd CONT
  monitor_start
  wait_until shows "$reader" "$two_streams"
  wait_until shows "$other" '.storage == "se2" and .streams > 0.8'
  scancel "$reader"
  wait_until gone "$reader"
  expect "$reader" '.streams > 1.4'
}

@test "a service that is absent or hangs holds up no job and gets its report later, and a job cannot name another" {
  start
  mkdir forged
  echo "StorageName=se1 Mount=/" >forged/iogate.conf
  daemon_start decoy socat -u TCP-LISTEN:7701,bind=127.0.0.1,fork CREATE:called
  await_port decoy 'sport = :7701'
  absent=$(submit --export="ALL,IOGATE_SERVICE=127.0.0.1:7701,SLURM_CONF=$PWD/forged/slurm.conf" reader 1)
  wait_until job_is "$absent" COMPLETED
  [[ ! -e called ]]

  # The step has never heard of any SE, and still has its last report.
  service_start
  expect "$absent" '.usage | map(.storage) == ["disk"] and .[0].read_bytes > 16e6'
  monitor_pause
  # Each step's connection waits 10 s for its first answer, so these could take no less than 100 s.
  job=$(submit --wrap 'for _ in $(seq 10); do srun sleep 0.1; done')
  wait_until job_is "$job" COMPLETED
  [[ $(srun echo only this) == 'only this' ]]
  monitor_resume
  wait_until measured "$job" '.wall_seconds > 1'
}

@test "slurmstepd stays small beside a crowd of workers with many files and long paths" {
  cluster_create --nodes 1 --iogate JobService=127.0.0.1:7700 --iogate "StorageName=se1 Slots=8 Mount=$PWD"
  plug_in service=127.0.0.1:7700
  cluster_boot
  service_start
  g++ -std=c++20 -o crowd "$IOGATE_SOURCE/test/system/crowd.cpp"
  jobs=("$(submit --wrap './crowd 1000 1000 0 600')" "$(submit --wrap './crowd 128 1000 3800 600')")
  wait_until top_shows '[.jobs[].job_number] | unique | length == 2'
  sleep 10
  for job in "${jobs[@]}"; do
    job_is "$job" RUNNING
    awk '/^VmHWM/ { print; exit $2 > 32 * 1024 }' "/proc/$(pgrep -f "^slurmstepd: .$job.batch")/status"
  done
}
