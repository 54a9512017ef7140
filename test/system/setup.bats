#!/usr/bin/env bats
# "iogate setup" on a stock slurm.conf, with Slurm's own parser and daemons as the judges.
# shellcheck disable=SC2016

load helpers
load measuring

# stock [CLUSTER_OPTION...]: a cluster that has never heard of iogate, with an empty /var/lib.
stock() {
  cluster_create --setup stock --nodes 1 "$@"
  cluster_unset PluginDir
  rm -r "$CLUSTER_DIR"/{iogate.conf,state}
  mount -t tmpfs -o mode=755 tmpfs /var/lib
}

teardown() {
  if mountpoint -q far-disk; then umount -l far-disk; fi
  common_teardown
}

# Prints the name, owner, mode and content of every file of the configuration.
files() {
  find "$CLUSTER_DIR" -maxdepth 1 -type f -printf '%p %u %g %m\n' -exec cksum {} + | sort
}

@test "setup's diff is what --apply does, and patch takes it" {
  stock --sched defer
  chown slurm:vo1 "$SLURM_CONF"
  chmod 664 "$SLURM_CONF"
  sed -i 's/$/\r/' "$SLURM_CONF"
  before=$(files)
  iogate setup >changes.diff 2>said
  [[ $(files) == "$before" && ! -e /var/lib/iogate ]]
  grep "Copy to every node.* $SLURM_CONF $CLUSTER_DIR/plugstack.conf" said
  grep 'systemctl restart slurmctld' said
  mkdir -p "copy$CLUSTER_DIR"
  cp "$SLURM_CONF" "copy$CLUSTER_DIR"
  patch -d copy -p1 <changes.diff

  iogate setup --apply | cmp - changes.diff
  for name in slurm plugstack iogate; do cmp {copy,}"$CLUSTER_DIR/$name.conf"; done
  [[ $(stat -c '%U %G %a' "$SLURM_CONF" /var/lib/iogate) == $'slurm vo1 664\nslurm iogate 3775' ]]
  applied=$(files)
  run -0 --separate-stderr iogate setup --apply
  [[ -z $output && $(files) == "$applied" ]]

  iogate setup --apply --enforce --service ctl2:7701
  iogate setup --undo
  [[ $(files) == "$before" && ! -e /var/lib/iogate ]]
}

@test "setup changes nothing if slurmctld would not start" {
  install_copy "$CLUSTER_PREFIX"
  stock --conf NoSuchKey=1
  before=$(files)
  run -1 iogate setup --apply
  [[ $output == *"Slurm refuses $SLURM_CONF"*NoSuchKey* && $(files) == "$before" ]]

  cluster_unset NoSuchKey
  LC_ALL=C sed -i 's/\(iogate plugin for Slurm \)../\117/' "$(cluster_plugins)/burst_buffer_iogate.so"
  before=$(files)
  run -1 iogate setup --apply
  [[ $output == *'built for Slurm 17.'*'no file was changed' && $(files) == "$before" ]]
  run -2 iogate setup --apply --service ctl1
}

@test "--undo changes nothing if Slurm would refuse the result" {
  mkdir own
  stock
  cluster_set "PluginDir=$(_stock_plugins):$PWD/own"
  iogate setup --apply
  rmdir own
  applied=$(files)
  run -1 iogate setup --undo
  [[ $output == *'Slurm refuses the new slurm.conf'*"$PWD/own"* && $(files) == "$applied" ]]
}

@test "beside the site's burst-buffer plugin, setup takes the select wrapper" {
  stock --conf BurstBufferType=burst_buffer/lua
  iogate setup --apply
  grep -x BurstBufferType=burst_buffer/lua "$SLURM_CONF"
  iogate check --offline | grep "^ok .*$(cluster_plugins)/select/select_cons_tres.so"
  # Even with no SE, the monitor takes what setup wrote.
  munge_start
  monitor_start
  await_port monitor 'sport = :7700'
}

@test "after setup a stock cluster has the gate and measures a job, and --undo restores it" {
  [[ -c /dev/fuse ]] || skip "no /dev/fuse"
  stock
  mkdir -m 755 store far-disk
  head -c 8M /dev/zero >store/input
  # To the mount table, this is a network file system.
  daemon_start bindfs bindfs -f -o subtype=sshfs store far-disk
  wait_until mountpoint -q far-disk
  before=$(files)

  iogate setup --apply --state-dir "$CLUSTER_DIR/state"
  grep -x "StorageName=far-disk Mount=$PWD/far-disk" "$CLUSTER_DIR/iogate.conf"
  grep "service=ctl1:7700 monitor_user=$(id -u iogate)$" "$CLUSTER_DIR/plugstack.conf"
  cluster_boot
  monitor_start
  await_port monitor 'sport = :7700'
  iogate check --job | grep -E '^ok +job [0-9]+ ran on .*, which has reported it'
  wait_until eval 'iogate check | grep -E "^ok +1 node reports"'
  iogate status --json | jq -e '.mode == "observe"'
  # Samples can miss a few reads of milliseconds, but not a file whose position moves.
  job=$(as_user user1 sbatch --parsable -o /dev/null --wrap \
    'perl -e "select undef, undef, undef, 0.4 while sysread STDIN, \$_, 1e6" <far-disk/input')
  expect "$job" 'any(.usage[]; .storage == "far-disk" and .read_bytes > 0)'

  monitor_stop
  run -0 iogate setup --undo
  [[ $output == *'iogate release-all'* && $(files) == "$before" ]]
  ctld_restart
  iogate release-all
  scontrol show config >shown
  grep -E '^BurstBufferType += \(null\)' shown
  refute grep iogate_mode shown
}
