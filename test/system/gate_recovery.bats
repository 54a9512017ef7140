#!/usr/bin/env bats
# setups: bb select
# When the gate itself fails, jobs run; and a release of the held jobs frees no later ones.

load gate_helpers

state=$CLUSTER_DIR/state

teardown() {
  if [[ -e $CLUSTER_DIR/pid/bindfs ]]; then
    # This ends every request that waits for it.
    daemon_stop bindfs KILL
    umount --lazy "$state" || true
  fi
  common_teardown
}

# restart_with_library COMMAND...: COMMAND is applied to the gate's library while slurmctld is down.
restart_with_library() {
  install_copy "$CLUSTER_PREFIX"
  gate_start Slots=8 1.5
  jobs_of 2 io 600 IOWeight=1
  job io_array 600 IOWeight=1 --array=1-3
  user_held=$(AS=user1 job user_held 600 IOWeight=1)
  admin_held=$(job admin_held 600 IOWeight=1)
  wait_until held_number 7
  as_user user1 scontrol hold "$user_held"
  scontrol hold "$admin_held"

  ctld_stop
  "$@" "$(cluster_plugins)/libiogate-gate.so"
  ctld_start
  wait_until logged slurmctld 'error: .*libiogate-gate.so'
  wait_until started 5 'io.*'
  job new 600 IOWeight=1
  wait_until started 1 new
  [[ $(squeue -h -t PD -S i -o '%j %Q' | xargs) == 'user_held 0 admin_held 0' ]]
}

# What is left has the headers, but not all the code that they list.
cut_short() { truncate -s 32K "$1"; }

@test "parked jobs start, and holds stay, if the gate's library is missing after a restart" {
  restart_with_library rm
}

@test "parked jobs start, and holds stay, if the gate's library is cut short after a restart" {
  restart_with_library cut_short
}

# Has slurmctld run with failures.cpp, whose functions fail while a file of their name exists.
with_failures() {
  ((${#CLUSTER_CTLD_ENV[@]} == 0)) || skip 'optional: a sanitizer replaces the same functions'
  g++ -shared -fPIC -o failures.so "$IOGATE_SOURCE/test/system/failures.cpp"
  CLUSTER_CTLD_ENV=("LD_PRELOAD=$PWD/failures.so" "FAILURES_IN=$PWD")
}

@test "parked jobs start while the gate's sweeps keep failing, and it holds again when they work" {
  with_failures
  gate_start Slots=8 1.5
  jobs_of 3 io 600 IOWeight=1
  wait_until held_number 3
  touch allocation
  wait_until started 3 'io.'
  logged slurmctld 'error: iogate: internal error in a sweep.*the gate is open'
  job open 600 IOWeight=1
  wait_until started 1 open
  rm allocation
  wait_until se_is se1 '.slots_used == 4'
  job held 600 IOWeight=1
  wait_until held_number 1
}

@test "a failing name service is reported, and takes no rule from its users" {
  with_failures
  gate_start Slots=8 1.5 --iogate 'RuleName=heavy User=user1 IOWeight=1'
  AS=user1 job io 600 ''
  wait_until held_number 1
  touch lookup
  ctld_reconfigure
  wait_until logged slurmctld 'error: iogate: cannot look up the user user1'
  stays 2 held_number 1
  rm lookup
  wait_until logged slurmctld 'iogate: no problem remains'
  held_number 1
}

# Four jobs are held, and then StateDir, a FUSE mount, stops answering. The last reading stays valid.
state_dir_hangs() {
  [[ -c /dev/fuse && $(command -v bindfs) ]] || skip 'needs /dev/fuse and bindfs'
  mv "$state" "$state.real"
  mkdir "$state"
  daemon_start bindfs bindfs -f -o attr_timeout=0,entry_timeout=0 "$state.real" "$state"
  wait_until mountpoint -q "$state"
  gate_start 'Slots=8 FallbackSlots=2' 1.5 --iogate StaleAfter=600
  jobs_of 4 io 600 IOWeight=1
  wait_until held_number 4

  # The kernel cannot end a process whose request FUSE has taken, or that has a file open there.
  wait_until paused_between_files
  daemon_signal bindfs STOP
  wait_until is_paused bindfs
  resume_daemons
}

is_paused() { ! ps -L -o state= -p "$(daemon_pid "$1")" | grep -qv T; }
resume_daemons() { daemon_signal slurmctld CONT && monitor_resume; }

paused_between_files() {
  daemon_signal slurmctld STOP && monitor_pause
  wait_until is_paused slurmctld && wait_until is_paused monitor || return
  [[ -z $(find "/proc/$(daemon_pid slurmctld)/fd" -lname "$state*") ]] && return
  resume_daemons
  return 1
}

turn_off() {
  cluster_set SchedulerParameters=iogate_mode=off
  timeout 60 scontrol reconfigure
}

hang_is_logged() { logged slurmctld 'StateDir.*(not answer|hang)'; }

@test "while StateDir hangs, iogate_mode=off frees the jobs" {
  state_dir_hangs
  stays 2 held_number 4
  turn_off
  wait_until started 4 'io.'
}

@test "a StateDir that hangs is logged, and the gate goes on when it answers again" {
  state_dir_hangs
  job cpu 0 ''
  wait_until ended 1 cpu
  wait_until hang_is_logged
  started 0 'io.'
  daemon_signal bindfs CONT
  load_set se1 0.7
  wait_until started 4 'io.'
}

@test "while StateDir hangs, slurmctld restarts, uses the fallback budget and can be turned off" {
  state_dir_hangs
  ctld_stop
  : >"$CLUSTER_DIR/log/slurmctld.log"
  ctld_start
  wait_until started 2 'io.'
  wait_until hang_is_logged
  started 2 'io.'
  turn_off
  wait_until started 4 'io.'
}

new_jobs_stay_held() {
  wait_until se_is se1 '.state == "overloaded"'
  jobs_of 10 new 600 IOWeight=1
  # Slurm has been through its queue when a job behind them has run.
  job cpu 0 '' --nice=10
  wait_until ended 1 cpu
  stays 2 started 0 'new.*'
  wait_until held_number 10
}

@test "release-all frees no later jobs when the clock is then set back" {
  [[ $CLUSTER_SETUP == bb ]] || skip 'optional: by a clock of its own, the command finds status.json stale'
  gate_start Slots=8 1.4
  jobs_of 3 old 600 IOWeight=1
  wait_until held_number 3
  DONT_FAKE_MONOTONIC=1 faketime -f +1h iogate release-all
  wait_until started 3 'old.'
  ctld_restart
  new_jobs_stay_held
}

@test "a stored release that is dated in the future frees no new jobs" {
  gate_start Slots=8 1.4
  ctld_stop
  echo "{\"version\":1,\"overrides\":[],\"released_at\":$((EPOCHSECONDS + 3600))}" >"$state/overrides.json"
  ctld_start
  new_jobs_stay_held
}
