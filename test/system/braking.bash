# shellcheck shell=bash
# What the brake must do under cgroup v1 and v2 alike. The checks need a site with the SE
# "Default=yes Slots=1 Mount=$PWD/slow Brake=yes", and a function job_cgroups that prints the folders
# below which its jobs are. $PACE is how many times longer than usual things may take there.

# shellcheck source=test/system/slowfs.bash
source "$IOGATE_SOURCE/test/system/slowfs.bash"

# The kernel's own word on a job.
is_paused() {
  job_cgroups | xargs -I @ find @ -path "*job_$1[_/]step_*" \
    \( -name cpu.max -o -name cpu.cfs_quota_us \) -exec cat {} + 2>/dev/null | grep -w 1000 >/dev/null
}
is_free() { ! is_paused "$1"; }
# freshly_paused JOB: returns as a pause begins.
freshly_paused() { wait_until is_free "$1" && wait_until -t $((60 * ${PACE:-1})) is_paused "$1"; }

# Mounts it on ./slow.
slowfs_start() {
  slowfs_mount slow 40 0
  cp "$(program calls)" .
  cat >crawl <<'END'
#!/bin/bash
truncate -s 1T store/"$SLURM_JOB_ID"
for n in {1..8}; do dd if=slow/"$SLURM_JOB_ID" of=/dev/null bs=4k status=none & done
wait
END
  chmod +x crawl
}
slowfs_stop() { umount -l slow && daemon_stop slowfs-slow KILL; }

served() { slowfs_counts slow | jq ".\"$1\".read_bytes // 0 | . / 4096"; }
# reads JOB SECONDS: prints how many reads the file system serves the job in that time.
reads() {
  local before
  before=$(served "$1")
  sleep "$2"
  echo $(($(served "$1") - before))
}
# Eight streams make at most 200 reads a second, and the SE has room for one of them.
is_at_full_speed() { (($(reads "$1" 2) > 250)) && is_free "$1"; }
is_slowed() { (($(reads "$1" 6 | tee /dev/stderr) < 360)); }

check_no_call_fails() {
  local job
  job=$(submit -o calls.out --wrap 'timeout --foreground 600 ./crawl | ./calls')
  freshly_paused "$job"
  is_slowed "$job"
  for _ in 1 2 3; do freshly_paused "$job"; done
  slowfs_counts slow | jq -e 'all(.interrupted == 0)'
  refute grep -v -e '^iogate: ' -e 'io_uring is not allowed' calls.out
  wait_until -t $((60 * ${PACE:-1})) suspend_breaks_a_call "$job"
  scancel "$job"
}

# The freezer does break these calls, unless a pause has caught the thread between two of them.
suspend_breaks_a_call() {
  scontrol suspend "$1" && sleep 3 && scontrol resume "$1" && sleep 1 &&
    grep 'epoll_wait: Interrupted' calls.out
}

check_suspend_cancel_and_requeue() {
  local job
  job=$(submit --wrap "trap 'touch cleaned; exit' TERM; ./crawl & wait")
  freshly_paused "$job"
  scontrol suspend "$job"
  sleep 4
  [[ $(reads "$job" 4) == 0 ]]
  scontrol resume "$job"
  freshly_paused "$job"
  (($(reads "$job" 4) > 0))
  scancel "$job"
  wait_until -t $((10 * ${PACE:-1})) job_is "$job" CANCELLED
  [[ -e cleaned ]]
  job=$(submit crawl)
  freshly_paused "$job"
  scontrol requeue "$job"
  wait_until -t $((10 * ${PACE:-1})) job_is "$job" PENDING
  scancel "$job"
  wait_until refute pgrep -x iogate-brake
}

check_deaths_on_the_node() {
  local job which
  job=$(submit crawl)
  # The older of the two keeps the time, and the newer uses up the quota.
  for which in --oldest --newest; do
    freshly_paused "$job"
    kill -KILL "$(pgrep "$which" -x iogate-brake)"
    wait_until -t 4 is_at_full_speed "$job"
  done
  freshly_paused "$job"
  kill -KILL "$(pgrep -f "^slurmstepd: .$job.batch")"
  wait_until -t 4 is_at_full_speed "$job"
  scancel "$job"
  wait_until job_is "$job" CANCELLED
  wait_until refute pgrep -x iogate-brake
}

# check_service_away COMMAND...: which stops or ends the monitor.
check_service_away() {
  local job
  job=$(submit crawl)
  freshly_paused "$job"
  "$@"
  wait_until -t 6 is_at_full_speed "$job"
  stays 3 is_free "$job"
  scancel "$job"
}
