#!/usr/bin/env bats
# What spank_iogate.so sees of real jobs.
# shellcheck disable=SC2016,SC2154

load helpers
load measuring

# create [CLUSTER_OPTION...]
create() {
  cluster_create --nodes 1 --cpus 16 \
    --iogate "StorageName=se1 Default=yes Slots=100 Mount=$CLUSTER_ROOT/input" "$@"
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

@test "local disks, the page cache, devices and pipes weigh nothing" {
  create --iogate "StorageName=se1 Default=yes Slots=100"
  cluster_boot
  head -c 16M /dev/urandom >cached
  local_disk=$(submit reader 2)
  cached=$(submit --wrap 'timeout 3 sh -c "while cat cached; do :; done >/dev/null"')
  zeros=$(submit --wrap 'timeout 3 sha256sum /dev/zero')
  piped=$(submit --wrap 'timeout 3 yes | sha256sum')
  forks=$(submit --wrap 'timeout 3 sh -c "while date; do :; done >/dev/null"')
  for job in "$local_disk" "$cached" "$zeros" "$piped" "$forks"; do
    expect "$job" '.measured == 0 and .storage_bytes == 0'
  done
  expect "$local_disk" '.io_bytes > 16e6'
  expect "$cached" '.io_bytes > 16e6 and .evidence.cpu == "processes" and .evidence.bytes == "syscalls"'
}

@test "under a Mount, the page cache and a FIFO do not count" {
  create --iogate "StorageName=se1 Default=yes Slots=100 Mount=$CLUSTER_ROOT/input,$CLUSTER_DIR/work"
  cluster_boot
  mkfifo fifo
  cat "$CLUSTER_ROOT/input" >/dev/null
  cached=$(submit --wrap "timeout 3 sh -c 'while cat $CLUSTER_ROOT/input; do :; done >/dev/null'")
  fifo=$(submit --wrap 'timeout 3 cat <>fifo')
  expect "$cached" '.measured < 0.05 and .io_bytes > 16e6'
  expect "$fifo" '.measured == 0'
}

@test "reports pass a plugin that wants a time limit, and a script that wants the job's own options" {
  create --conf JobSubmitPlugins=require_timelimit,iogate
  if [[ -e $(_stock_plugins)/job_submit_lua.so ]]; then
    cluster_set JobSubmitPlugins=require_timelimit,lua,iogate
  fi
  cat >"$CLUSTER_DIR/job_submit.lua" <<'END'
function slurm_job_submit(job)
  if job.name == "iogate-usage" and job.comment == "lost" then return slurm.ERROR end
  return job.partition and job.account and job.time_limit >= 5 and slurm.SUCCESS or slurm.ERROR
end
function slurm_job_modify() return slurm.SUCCESS end
END
  cluster_boot
  refute submit -p main -A vo1 --wrap true
  job=$(submit -t 5 -p main -A vo1 --wrap true)
  last_task=$(submit -t 5 -p main -A vo1 --array=1-2 --wrap true)
  wait_until measured "$job" true
  wait_until measured "$last_task" true
  grep -q lua "$SLURM_CONF" || skip "this Slurm has no Lua plugin"
  submit -t 5 -p main -A vo1 --comment=lost --wrap true
  wait_until logged nodes 'iogate: .*a plugin before iogate in JobSubmitPlugins must let'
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
  plug_in io_weight=heavy colour io_weight service=nowhere
  cluster_boot
  run -3 srun sh -c 'echo only this; exit 3'
  [[ $(grep -v '^srun: ' <<<"$output") == 'only this' ]]
  job=$(sbatch --parsable -o out --wrap 'echo only this')
  wait_until job_is "$job" COMPLETED
  [[ $(<out) == 'only this' ]]
  logged nodes "iogate: plugstack.conf: 'colour' is unknown"
  logged nodes "iogate: plugstack.conf: service: "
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
