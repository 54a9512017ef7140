#!/usr/bin/env bats
# From "iogate setup" to an incident in the report, with a real FUSE client and a real server.

load helpers
load job_service
load sshfs

teardown() {
  umount -l scratch || true
  common_teardown
}

@test "after setup, a storm on sshfs is measured, ends, and is blamed on its user" {
  [[ -c /dev/fuse ]] || skip "no /dev/fuse"
  cluster_create --setup stock --cpus 12 --sched batch_sched_delay=0
  mkdir store
  truncate -s 8M store/{0..24}
  sshfs_start "$PWD/store" "$PWD/scratch" 48mbit
  iogate setup --apply --enforce
  grep -x "StorageName=scratch Mount=$PWD/scratch" "$CLUSTER_DIR/iogate.conf"
  cluster_boot
  service_start

  # shellcheck disable=SC2016
  as_user user1 sbatch -QW -o /dev/null -J storm -a 1-24 --wrap \
    'cmp "scratch/$SLURM_ARRAY_TASK_ID" store/0'
  read_all() {
    iogate audit --jobs --json | jq -e '[.jobs[].usage[] | select(.storage == "scratch").read_bytes] |
      add / (24 * 8 * 1024 * 1024) | . > 0.9 and . < 1.1'
  }
  wait_until read_all
  is_blamed() { iogate report --json | jq -e '.incidents | length > 0 and all(.users[0].name == "user1")'; }
  wait_until is_blamed
}
