#!/usr/bin/env bats
# What spank_iogate.so sees of real jobs.
# shellcheck disable=SC2016,SC2154

load helpers
load measuring
load job_service

# create [CLUSTER_OPTION...]
create() {
  create_measured --nodes 1 --cpus 16 --sched batch_sched_delay=0 \
    --iogate "StorageName=se1 Default=yes Slots=100 Mount=$CLUSTER_ROOT/input" "$@"
  write_workloads
}

boot() { cluster_boot && service_start; }

READ_ONCE="dd if=$CLUSTER_ROOT/input of=/dev/null bs=64k iflag=direct status=none"
READS='(.read_bytes / 16777216 | round)'

@test "under cgroup v1 a reader, a busy loop, a sleeper and an orphan are told apart" {
  create
  use_v1
  boot
  reader=$(submit --comment='IOWeight=0.2' reader 2)
  spinner=$(submit --wrap 'bash -c "./spinner 2; times" >times')
  sleeper=$(submit --wrap 'sleep 3')
  # No process waits for this reader, so only the cgroup knows that it is the job's.
  orphan=$(submit --wrap '({ ./reader 1; touch over; } &); sleep 3
    until [ -e over ]; do sleep 0.1; done')
  instant=$(submit --wrap true)
  expect "$reader" '.streams > 0.3 and .declared == 0.2 and .read_bytes > 16e6'
  expect "$sleeper" '.streams == 0 and .wall_seconds >= 3 and .cpu_seconds < 0.5'
  expect "$orphan" '.read_bytes > 16e6'
  expect "$instant" '.streams == 0 and .wall_seconds > 0'
  expect "$spinner" '.streams == 0'
  used=$(tail -n 1 times | awk -F '[ms ]' '{ print $2 + $5 }')
  measured "$spinner" "(.cpu_seconds - $used | fabs) < 0.1"
}

# Slurm's own v2 plugin refuses a machine that has v1 hierarchies too, so the job enters a group of
# Slurm's layout by itself.
@test "under cgroup v2 the step's group shows its orphans" {
  create
  new_group ""
  grep -q . "$(findmnt -nf -t cgroup2 -o TARGET)/cgroup.controllers" ||
    skip "libcgroup cannot find a hierarchy that has no controller"
  export SCOPE=$group
  boot
  cat >orphan <<'END'
#!/bin/bash -e
group=$SCOPE/job_$SLURM_JOB_ID/step_batch/user/task_0
mkdir -p "$group"
echo $$ >"$group/cgroup.procs"
({ ./reader 1; touch over; } &)
sleep 3
until [[ -e over ]]; do sleep 0.1; done
END
  expect "$(submit orphan)" '.read_bytes > 16e6'
}

@test "under a Mount, the page cache, devices and pipes do not count" {
  create --iogate "StorageName=se1 Default=yes Slots=100 Mount=$CLUSTER_ROOT/input,$CLUSTER_DIR/work"
  boot
  mkfifo fifo
  keep_cached "$CLUSTER_ROOT/input"
  jobs=("$(submit --wrap "timeout 3 sh -c 'while cat $CLUSTER_ROOT/input; do :; done >/dev/null'")"
    "$(submit --wrap 'timeout 3 cat <>fifo')"
    "$(submit --wrap 'timeout 3 cat /dev/zero | sha256sum')"
    "$(submit --wrap 'timeout 3 sh -c "while date; do :; done >/dev/null"')")
  for job in "${jobs[@]}"; do expect "$job" '.streams < 0.05 and .read_bytes < 1e6'; done
}

@test "steps on all nodes add up, in batch jobs, srun and salloc" {
  create --nodes 2
  boot
  batch=$(submit -N 2 --wrap "$READ_ONCE; srun $READ_ONCE; srun -N 1 -n 1 $READ_ONCE")
  alone=$(srun -N 2 sh -c "$READ_ONCE; echo \$SLURM_JOB_ID" | sort -u)
  allocated=$(salloc -Q sh -c "srun $READ_ONCE; sleep 3; srun $READ_ONCE; echo \$SLURM_JOB_ID")
  expect "$batch" "$READS == 4 and .cpus == 2"
  expect "$alone" "$READS == 2"
  expect "$allocated" "$READS == 2 and .wall_seconds >= 2"
  [[ $(iogate audit --json | jq '.vos[0].jobs') == 3 ]]
}

@test "a cancelled job is measured, under the name and tag that it started with" {
  create
  boot
  job=$(submit -J first --comment='IOWeight=0.1' --wrap './reader 1; touch warm; ./reader 600')
  wait_until test -e warm
  scontrol update "JobId=$job" Name=second Comment='IOWeight=1'
  scancel "$job"
  expect "$job" '.read_bytes > 16e6 and .name == "first" and .declared == 0.1'
}

@test "io_weight gives a job a blkio group of its own, which is removed, also with no job service" {
  create
  use_v1
  plug_in io_weight=100:900
  cluster_boot
  job=$(sbatch --parsable -o out --comment='IOWeight=0.5' --wrap \
    'group=/sys/fs/cgroup/blkio$(sed -n "s/.*:blkio://p" /proc/self/cgroup)
     echo "$group"; cat "$group"/blkio*.weight 2>/dev/null || true')
  wait_until job_is "$job" COMPLETED
  [[ $(head -n 1 out) == */iogate_job_${job}_step_batch ]]
  grep -qw 500 out || logged nodes 'iogate: .*this kernel takes no IO weight'
  [[ -z $(find "$(grep blkio "$CLUSTER_DIR/cgroups")" -name 'iogate_job_*') ]]
}

@test "bad options leave the job and its output alone" {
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
  # With no service there is nothing to measure for.
  [[ $(srun sh -c 'cat /proc/$PPID/task/*/comm') != *iogate* ]]
}
