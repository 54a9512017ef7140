#!/usr/bin/env bats
# setups: bb
# What the gate does while its source fails.

load gate_helpers

# Empties the source's file, and waits until the monitor has published that.
source_fails() {
  : >"$CLUSTER_DIR/load/se1.json"
  wait_until published_problem
}
published_problem() { grep -q 'the reply is empty' "$CLUSTER_DIR/state/snapshot.json"; }
still_shut() { se_is se1 '.state == "overloaded" and .load == 2.5' && started 0 'io.*'; }

@test "the last good reading stands until StaleAfter, through restarts of both daemons" {
  gate_start Slots=40 2.5 --iogate StaleAfter=30
  jobs_of 12 io 600 IOWeight=1
  wait_until held_number 12

  source_fails
  load_set se1 2.5
  stays 3 still_shut
  wait_until logged monitor 'se1: high: load 2.50, the reply is empty; the last good reading stands'
  wait_until refute published_problem

  failed_at=$EPOCHSECONDS
  source_fails
  monitor_kill
  monitor_start
  ctld_restart
  wait_until still_shut
  stays 3 still_shut

  wait_until se_is se1 '.state == "unknown" and .note == "fallback budget: the reply is empty"'
  wait_until started 12 'io.*'
  is "$(start_times 'io.*' | head -n 1) > $failed_at + 26"
}
