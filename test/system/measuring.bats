#!/usr/bin/env bats
# What spank_iogate.so sees of real jobs.
# shellcheck disable=SC2016,SC2154

load helpers
load measuring

# create [CLUSTER_OPTION...]
create() {
  cluster_create --nodes 1 --cpus 16 --iogate "StorageName=se1 Default=yes Slots=100" "$@"
  plug_in
  write_workloads
}

@test "under cgroup v1 a reader and a busy loop are at opposite ends, and a sleeper is not IO-bound" {
  create
  use_v1
  cluster_boot
  reader=$(submit --comment='IOWeight=0.2' reader 2)
  spinner=$(submit spinner 2)
  sleeper=$(submit --wrap 'sleep 3')
  expect "$reader" '.measured > 0.8 and .declared == 0.2 and .io_bytes > 16e6'
  expect "$reader" '.evidence == {cpu: "cgroup", bytes: "processes", wait: "samples"}'
  expect "$spinner" '.measured < 0.05 and .cpu_seconds > 0 and .evidence.cpu == "cgroup"'
  expect "$sleeper" '.measured < 0.05 and .wall_seconds >= 3 and .declared == null'
}

# Slurm's own v2 plugin refuses a machine that has v1 hierarchies too, so the jobs enter groups of
# Slurm's layout by themselves.
@test "under cgroup v2 CPU time and IO wait come from the step's group" {
  create
  new_group ""
  grep -q . "$(findmnt -nf -t cgroup2 -o TARGET)/cgroup.controllers" ||
    skip "libcgroup cannot find a hierarchy that has no controller"
  export SCOPE=$group
  cluster_boot
  cat >enter <<'END'
#!/bin/bash -e
group=$SCOPE/job_$SLURM_JOB_ID/step_batch/user/task_0
mkdir -p "$group"
echo $$ >"$group/cgroup.procs"
"$@"
END
  reader=$(submit enter ./reader 2)
  spinner=$(submit enter ./spinner 2)
  # No process waits for this reader, so only the cgroup knows that it is the job's.
  orphan=$(submit enter bash -c '(./reader 1 &); sleep 3')
  expect "$reader" '.measured > 0.8 and .evidence.cpu == "cgroup"'
  expect "$spinner" '.measured < 0.05 and .cpu_seconds > 0 and .evidence.cpu == "cgroup"'
  expect "$orphan" '.io_bytes > 16e6'
  if [[ -e /proc/pressure/io ]]; then expect "$spinner" '.evidence.wait == "cgroup"'; fi
}

@test "without cgroups, cached reads count and those of devices and pipes do not" {
  create
  cluster_boot
  head -c 16M /dev/urandom >cached
  cached=$(submit --wrap 'timeout 3 sh -c "while cat cached; do :; done >/dev/null"')
  zeros=$(submit --wrap 'timeout 3 sha256sum /dev/zero')
  piped=$(submit --wrap 'timeout 3 yes | sha256sum')
  forks=$(submit --wrap 'timeout 3 sh -c "while date; do :; done >/dev/null"')
  expect "$cached" '.measured > 0.8 and .evidence.cpu == "processes"'
  expect "$cached" '.evidence.bytes == "syscalls"'
  # Loading a program is IO too, and weighs more on a busy machine, where the job gets less CPU.
  expect "$zeros" '.measured < 0.3'
  expect "$piped" '.measured < 0.3'
  expect "$forks" '.measured < 0.3'
}

@test "reads from network storage are seen" {
  create
  cluster_boot
  xrootd_start 8m
  head -c 32M /dev/urandom >"$CLUSTER_DIR/data/file"
  copy=$(submit --wrap 'xrdcp -sf root://localhost//file /dev/null')
  expect "$copy" '.measured > 0.6 and .io_bytes > 25e6 and .io_bytes < 45e6'

  # curl uses recv(), which no counter of a process covers.
  cat >serve <<'END'
printf 'HTTP/1.0 200 OK\r\n\r\n'
sed '/^\r$/q' >/dev/null
for _ in $(seq 30); do head -c 1M /dev/zero; sleep 0.1; done
END
  daemon_start web socat TCP-LISTEN:8080,fork,reuseaddr 'EXEC:bash serve'
  wait_until _listens 'sport = :8080'
  download=$(submit --wrap 'curl -s -o /dev/null http://localhost:8080/')
  expect "$download" '.measured > 0.6 and .io_bytes > 10e6 and .evidence.bytes == "sockets"'
}

@test "steps on all nodes add up, in batch jobs, srun and salloc" {
  create --nodes 2
  cluster_boot
  read_once="dd if=$CLUSTER_ROOT/input of=/dev/null bs=1M iflag=direct status=none"
  batch=$(submit -N 2 --wrap "$read_once; srun $read_once; srun -N 1 -n 1 $read_once")
  alone=$(srun -N 2 sh -c "$read_once; echo \$SLURM_JOB_ID" | sort -u)
  allocated=$(salloc -Q sh -c "srun $read_once; sleep 3; srun $read_once; echo \$SLURM_JOB_ID")
  reads='(.io_bytes / 16777216 | round)'
  wait_until measured "$batch" "$reads == 4 and .cpus == 2"
  wait_until measured "$alone" "$reads == 2"
  wait_until measured "$allocated" "$reads == 2 and .wall_seconds >= 2"
  [[ $(iogate audit --json | jq '.vos[0].jobs') == 3 ]]
}

@test "a cancelled job is measured, under the name and tag that it started with" {
  create
  cluster_boot
  job=$(submit -J first --comment='IOWeight=0.1' --wrap './reader 1; touch warm; ./reader 600')
  wait_until test -e warm
  scontrol update "JobId=$job" Name=second Comment='IOWeight=1'
  scancel "$job"
  expect "$job" '.measured > 0.8 and .name == "first" and .declared == 0.1'
}

@test "io_weight gives a job a blkio group of its own, which is read and removed" {
  create
  use_v1
  plug_in io_weight=100:900
  cluster_boot
  job=$(sbatch --parsable -o out --comment='IOWeight=0.5' --wrap \
    'group=/sys/fs/cgroup/blkio$(sed -n "s/.*:blkio://p" /proc/self/cgroup)
     echo "$group"; cat "$group"/blkio*.weight 2>/dev/null; ./reader 1')
  expect "$job" '.io_bytes > 16e6'
  # Newer kernels keep these counters only for a disk that has had a throttle.
  if grep -qs Read /sys/fs/cgroup/blkio/blkio.throttle.io_service_bytes; then
    expect "$job" '.evidence.bytes == "cgroup"'
  fi
  [[ $(head -n 1 out) == */iogate_job_${job}_step_batch ]]
  grep -qw 500 out || logged nodes 'iogate: .*this kernel takes no IO weight'
  wait_until job_is "$job" COMPLETED
  [[ -z $(find "$(grep blkio "$CLUSTER_DIR/cgroups")" -name 'iogate_job_*') ]]
}

@test "bad options and a controller without iogate leave the job and its output alone" {
  create --setup stock
  plug_in io_weight=heavy colour io_weight
  cluster_boot
  run -3 srun sh -c 'echo only this; exit 3'
  [[ $(grep -v '^srun: ' <<<"$output") == 'only this' ]]
  job=$(sbatch --parsable -o out --wrap 'echo only this')
  wait_until job_is "$job" COMPLETED
  [[ $(<out) == 'only this' ]]
  logged nodes "iogate: plugstack.conf: 'colour' is unknown"
  wait_until logged nodes 'iogate: .*slurmctld has not loaded job_submit/iogate'
}

@test "a controller that does not answer holds up no step, and gets the report later" {
  create --conf MessageTimeout=100
  if slurm_since 26.05; then skip "this Slurm's srun waits for the controller even without iogate"; fi
  cluster_boot
  job=$(submit --wrap 'srun sh -c "touch began; until [ -e go ]; do sleep 0.1; done"; touch after')
  wait_until test -e began
  daemon_signal slurmctld STOP
  touch go
  wait_until test -e after
  daemon_signal slurmctld CONT
  wait_until job_is "$job" COMPLETED
  wait_until measured "$job" true
}
