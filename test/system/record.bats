#!/usr/bin/env bats
# The record of jobs, with a monitor that dies and a disk that fills.
# shellcheck disable=SC2016

load gate_helpers
load measuring
load slowfs

state=$CLUSTER_DIR/state

# The script "read_mib" reads so many MiB from se1, at about 6 a second.
start() {
  slowfs_mount se1 20 1
  truncate -s 100G store/big
  create_measured --iogate "StorageName=se1 Default=yes Slots=8 Mount=$PWD/se1"
  printf '#!/bin/sh\nexec dd if=se1/big of=/dev/null bs=1M count=$1 status=none\n' >read_mib
  chmod +x read_mib
}

has_read() { expect "$1" "(.read_bytes / ($2 * 1048576) - 1 | fabs) < 0.1"; }
is_listed() { iogate top --json | jq -e "any(.jobs[]; .job_number == $1 and .read_bytes_per_second > 0)" >/dev/null; }

@test "a job's totals are whole after the monitor is killed, even if a step ends meanwhile" {
  start
  cluster_boot
  monitor_start
  iogate override se1 --close
  wait_until se_is se1 '.state == "closed"'
  job=$(submit --comment IOWeight=1 --wrap 'srun ./read_mib 12; touch first; srun ./read_mib 24
    touch second; until [ -e go ]; do sleep 0.1; done; ./read_mib 12')
  wait_until reason_matches "$job" closed
  sleep 2
  iogate override se1 --clear
  wait_until test -e first
  wait_until is_listed "$job"
  monitor_kill
  wait_until test -e second
  monitor_start
  touch go
  wait_until steps_have_reported
  has_read "$job" 48
  wait_until measured "$job" '.held_seconds >= 2 and .usage[0].storage == "se1" and (.failed | not)'
  monitor_kill
  monitor_start
  await_port monitor 'sport = :7700'
  has_read "$job" 48
  [[ $(iogate audit --json | jq '.vos[0].jobs') == 1 ]]
}

@test "jobs that end while the disk is full are recorded once there is room" {
  start
  mount -t tmpfs -o "size=4m,mode=3775,uid=slurm,gid=$(stat -c %g "$state")" none "$state"
  cluster_boot
  monitor_start
  before=$(submit read_mib 12)
  has_read "$before" 12
  cat /dev/zero >"$state/filler" || true
  jobs=()
  for _ in 1 2 3; do jobs+=("$(submit read_mib 12)"); done
  wait_until steps_have_reported
  wait_until logged monitor 'the record: .*(full|I/O error)'
  has_read "$before" 12
  rm "$state/filler"
  for job in "${jobs[@]}"; do
    has_read "$job" 12
    wait_until measured "$job" '.name == "read_mib"'
  done
  [[ $(iogate audit --json | jq '.vos[0].jobs') == 4 ]]
  refute logged monitor afresh
  monitor_stop
  umount -l "$state"
}

@test "in observe mode, explain gives the gate's own verdict to anyone" {
  gate_start Slots=8 0.2 --sched iogate_mode=observe,iogate_same_file_running=1 --nodes 1 --cpus 2
  would_hold() { as_user "$1" iogate explain --json "$2" | jq -e ".would_hold // \"\" | test(\"$3\")" >/dev/null; }
  wait_until job_is "$(submit -c 2 --comment 'IOWeight=0.5; InputData={"/a"}' --wrap 'sleep 600')" RUNNING
  same=$(submit --comment 'IOWeight=0.5; InputData={"/a"}' --wrap true)
  long=$(submit -t 3-0 --comment IOWeight=1 --wrap true)
  wait_until would_hold root "$same" 'file /a: 1 running'
  would_hold root "$long" '^$'
  iogate override se1 --close --from "$(date -d +1day +%FT%H:%M)"
  wait_until would_hold root "$long" 'closes at'
  would_hold user2 "$long" 'closes at'
}
