#!/usr/bin/env bats
# setups: bb select
# The gate, measuring, transfer slots and the brake under options that change how Slurm starts a
# job. A test is skipped if Slurm is too old for its option.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service
load braking

need_slurm() { slurm_since "$1" || skip "optional: needs Slurm $1"; }

create() {
  slowfs_start
  create_measured --nodes 2 --sched batch_sched_delay=0 --iogate Learn=no \
    --iogate "StorageName=se1 Default=yes Slots=3 Mount=$PWD/slow Brake=yes" "$@"
  use_v1
}

# Sets $private, the folder that each job has to itself. A self-built Slurm may lie under /tmp.
use_private_tmp() {
  local key=JobContainerType=job_container/tmpfs dirs=Dirs=/var/tmp node
  private=/var/tmp
  slurm_since 23.02 || private=/tmp dirs=''
  ! slurm_since 25.11 || key=NamespaceType=namespace/tmpfs
  cluster_set "$key" PrologFlags=Contain
  for node in n1 n2; do
    echo "NodeName=$node AutoBasePath=true BasePath=$CLUSTER_DIR/spool/private-$node $dirs"
  done >"$CLUSTER_DIR/job_container.conf"
}

# use_namespaces FLAG...: slurmstepd itself runs in each job's namespaces.
use_namespaces() {
  cluster_set NamespaceType=namespace/linux PrologFlags=Contain
  jq -n --arg base "$CLUSTER_DIR/spool/private-%n" --args '{defaults: {auto_base_path: true, base_path: $base,
    dirs: "/var/tmp", disable_bpf_token: true, clone_ns_flags: $ARGS.positional}}' "$@" >"$CLUSTER_DIR/namespace.yaml"
}

use_auth_slurm() {
  head -c 1024 /dev/urandom | install -o slurm -m 600 /dev/stdin "$CLUSTER_DIR/slurm.key"
  install -d -o slurm /run/slurmctld
  cluster_set AuthType=auth/slurm CredType=cred/slurm
}

everything_works() {
  local job
  cluster_boot
  service_start
  iogate check --job
  iogate override se1 --close
  wait_until eval 'iogate status | grep -q closed'
  install -d -m 777 store/read
  truncate -s 1G store/read/big
  job=$(as_user user1 sbatch --parsable -o read.out -J read -N 2 --io-weight=1 --wrap \
    'srun iogate transfer -- dd if=slow/read/big of=/dev/null bs=4k count=100 status=none')
  wait_until reason_matches "$job" '^iogate: se1 closed'
  iogate override se1 --clear
  wait_until jobs_number 0
  cat read.out
  job_is "$job" COMPLETED
  refute grep -v 'time limit grows' read.out
  agrees read se1 "$(slowfs_counts slow | jq -c .read)" read_bytes=10 stream_seconds=20

  job=$(submit -t 10 --wrap 'srun ./crawl')
  freshly_paused "$job"
  wait_until eval '[[ $(job_field "$job" TimeLimit) == 11:00 ]]'
  scancel "$job"
  wait_until jobs_number 0
}

@test "everything works with a private temporary folder for each job" {
  create
  use_private_tmp
  everything_works
  seen=$(srun stat -c %d:%i "$private")
  [[ $seen != "$(stat -c %d:%i "$private")" ]]
}

@test "everything works with a process namespace for each job" {
  need_slurm 25.11
  create
  use_namespaces CLONE_NEWPID
  everything_works
  [[ $(srun cat /proc/1/comm) == slurmstepd ]]
}

@test "everything works with a user namespace for each job too" {
  need_slurm 25.11
  create
  use_namespaces CLONE_NEWPID CLONE_NEWUSER
  everything_works
  seen=$(srun readlink /proc/self/ns/user)
  [[ $seen != "$(readlink /proc/self/ns/user)" ]]
}

@test "everything works under contain_spank" {
  need_slurm 24.05
  create --conf SlurmdParameters=config_overrides,contain_spank
  use_private_tmp
  everything_works
}

@test "everything works when the nodes manage the steps" {
  need_slurm 24.05
  create --conf SlurmctldParameters=enable_stepmgr --conf PrologFlags=Contain
  everything_works
}

@test "everything works under auth/slurm, with a munged beside it" {
  need_slurm 23.11
  create
  use_auth_slurm
  everything_works
}
