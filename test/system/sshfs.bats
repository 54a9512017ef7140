#!/usr/bin/env bats
# From "iogate setup" to an incident in the report, with a real FUSE client and a real server.

load helpers
load job_service
load sshfs

teardown() {
  umount -l scratch || true
  common_teardown
}

# storm TASKS: each task reads a file of its own, and fails if a byte is wrong.
storm() {
  # shellcheck disable=SC2016
  as_user user1 sbatch -Q -o /dev/null -J storm -a "$1" --wrap \
    'cmp "scratch/$SLURM_ARRAY_TASK_ID" store/0 && touch "done.$SLURM_ARRAY_TASK_ID"'
  wait_until -t 120 jobs_number 0
}

@test "after setup, a storm on sshfs is blamed on its user, and the next one is held" {
  [[ -c /dev/fuse ]] || skip "no /dev/fuse"
  cluster_create --setup stock --sched batch_sched_delay=0
  mkdir store
  truncate -s 8M store/{0..24}
  sshfs_start "$PWD/store" "$PWD/scratch" 48mbit
  iogate setup --apply
  grep -x "StorageName=scratch Mount=$PWD/scratch" "$CLUSTER_DIR/iogate.conf"
  cluster_boot
  service_start

  # One job by itself shows the usual speed.
  storm 0
  storm 1-12
  is_blamed() {
    iogate report --json | jq -e '.incidents[0] | .users[0].name == "user1" and .slowdown > 3' >/dev/null
  }
  wait_until is_blamed

  iogate setup --apply --enforce
  ctld_reconfigure
  wait_until eval 'iogate status --json | jq -e ".mode == \"enforce\""'
  storm 13-24
  ls done.{0..24}
  wait_until audited '[.jobs[].usage[] | select(.storage == "scratch").read_bytes] |
    add / (25 * 8 * 1024 * 1024) | . > 0.9 and . < 1.1' --jobs
  audited '[.jobs[] | select(.held_seconds > 1)] | length >= 4' --jobs
}
