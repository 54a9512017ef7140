# The private cluster itself, on stock Slurm.
# setups: stock
load helpers

@test "an ordinary user's job runs, and stopping the cluster ends it" {
  cluster_start --nodes 3 --cpus 4 --node 'RealMemory=500 Features=fast' --sched bf_interval=7 \
    --conf 'SelectTypeParameters=CR_Core_Memory' --conf DefMemPerCPU=10
  [ "$(sinfo -h -o '%D %c %m %f')" = "3 4 500 fast" ]
  scontrol show config | grep 'SchedulerParameters *= bf_interval=7'
  as_user user2 iogate --version
  as_user user2 sbatch --wrap 'exec 9>lock; flock 9; id -gn >group; sleep 600'
  wait_until grep -qsx vo2 group
  exec 8<lock
  refute flock -n 8
  cluster_stop
  wait_until flock -n 8
}

@test "jobs survive a restart, a reconfigure and a takeover by the backup" {
  cluster_start
  job=$(submit --wrap 'sleep 600')
  wait_until job_is "$job" RUNNING
  ctld_restart
  cluster_set SchedulerParameters=bf_interval=9
  ctld_reconfigure
  scontrol show config | grep 'bf_interval=9'
  backup_start
  scontrol takeover
  ctld_kill
  wait_until logged slurmctld-backup 'Running as primary'
  job_is "$job" RUNNING
}

@test "a load file stays fresh until it is frozen" {
  load_set se1 0.5
  [ "$(jq .load "$CLUSTER_DIR/load/se1.json")" = 0.5 ]
  touch mark
  wait_until test "$CLUSTER_DIR/load/se1.json" -nt mark
  load_freeze se1
  sleep 1
  touch mark
  stays 1 refute test "$CLUSTER_DIR/load/se1.json" -nt mark
}

@test "the throttled XRootD serves files" {
  echo payload >"$CLUSTER_DIR/data/a"
  xrootd_start 20m
  [ "$(as_user user1 xrdcp -s root://localhost//a -)" = payload ]
}
