#!/usr/bin/env bats
# setups: bb select

load gate_helpers

site_factor() { sprio -h -j "$1" -o %S | xargs; }
factor_is() { [[ $(site_factor "$1") == "$2" ]]; }

fill_cluster() {
  jobs_of 4 fill 600 ''
  wait_until started 4 'fill.'
}

@test "on an underused SE, freed CPUs go to IO jobs up to the budget and then to the rest" {
  gate_start Slots=2 0.2 --nodes 1 --cpus 4 --sched iogate_boost=500
  fill_cluster
  jobs_of 3 cpu 600 ''
  first=$(job io1 600 IOWeight=1)
  second=$(job io2 600 IOWeight=0.8)
  third=$(job io3 600 IOWeight=1)
  wait_until factor_is "$second" 400
  factor_is "$first" 500
  boosts_stand() { factor_is "$first" 500 && factor_is "$second" 400 && ! factor_is "$third" 500; }
  stays 3 boosts_stand
  finish fill1 fill2
  wait_until started 2 'io.'
  started 0 'cpu.'
  finish fill3 fill4
  wait_until started 2 'cpu.'
  started 0 io3
}

@test "the boost never accumulates, and goes when the load rises or the gate is off" {
  gate_start Slots=8 0.2 --nodes 1 --cpus 4 --sched iogate_boost=500
  fill_cluster
  cpu=$(job cpu 600 '')
  io=$(job io 600 IOWeight=1)
  base=$(job_field "$cpu" PriorityLong)
  wait_until factor_is "$io" 500
  ctld_reconfigure
  ctld_restart
  wait_until se_is se1 '.state == "underused"'
  stays 1 factor_is "$io" 500
  load_set se1 0.8
  wait_until factor_is "$io" 0
  [[ $(job_field "$io" PriorityLong) == "$base" ]]
  load_set se1 0.2
  wait_until factor_is "$io" 500
  cluster_set SchedulerParameters=iogate_mode=off
  ctld_reconfigure
  wait_until factor_is "$io" 0
  boost_is_recorded() { grep -q '"amount": *500' "$CLUSTER_DIR/state/front.json"; }
  wait_until refute boost_is_recorded

  cluster_set SchedulerParameters=iogate_boost=500
  ctld_reconfigure
  wait_until boost_is_recorded
  ctld_stop
  cluster_use stock
  ctld_start
  factor_is "$io" 500
  iogate release-all
  factor_is "$io" 0
}

@test "slurmctld starts again and again with a boost to set" {
  gate_start Slots=8 0.2 --nodes 1 --cpus 4
  fill_cluster
  io=$(job io 600 IOWeight=1)
  for boost in 100 200 300 400 500; do
    cluster_set "SchedulerParameters=iogate_boost=$boost"
    ctld_restart
    wait_until factor_is "$io" "$boost"
  done
}

@test "a priority or site factor set by an admin is left alone" {
  gate_start Slots=8 0.8 --nodes 1 --cpus 4 --sched iogate_boost=500
  fill_cluster
  pinned=$(job pinned 600 IOWeight=1)
  factored=$(job factored 600 IOWeight=1)
  later=$(job later 600 IOWeight=1)
  scontrol update JobId="$pinned" Priority=77
  scontrol update JobId="$factored" SiteFactor=500
  load_set se1 0.2
  wait_until factor_is "$later" 500
  scontrol update JobId="$later" SiteFactor=9
  load_set se1 0.8
  wait_until se_is se1 '.state == "normal"'
  [[ $(job_field "$pinned" PriorityLong) == 77 ]]
  factor_is "$factored" 500
  factor_is "$later" 9
}

@test "an endless supply of boosted jobs does not starve a CPU job" {
  gate_start 'Slots=100 Pace=1' 0.2 --nodes 1 --cpus 4
  fill_cluster
  job cpu 1 ''
  array=$(job io 1 IOWeight=1 --array=1-500)
  wait_until factor_is "$array" 10000
  finish fill1 fill2 fill3 fill4
  wait_until started 1 cpu
  order=$(start_order 'io|cpu')
  ahead=$(wc -w <<<"${order%%cpu*}")
  is "$ahead >= 4 && $ahead <= 20"
}
