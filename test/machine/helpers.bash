# shellcheck shell=bash
# For bats files that test/machine/run runs. They are alone on a whole machine, as root, with iogate
# installed and Debian's own Slurm under systemd and cgroup v2. Those of one run share a boot, so a
# file undoes in teardown_file what it has changed. All is some twenty times slower than outside.
#
#   site_start LINE...    starts Slurm and the monitor, with these lines in iogate.conf
#   site_set LINE...      replaces those lines
#   site_stop
#   nfs_throttle RATE     limits the NFS server's answers, such as to 800kbit; 0 drops them all
#   nfs_unthrottle
#
# wait_until, refute, stays, submit, job_is and the like are those of the system tests.

# shellcheck source=test/system/helpers.bash
source "$IOGATE_SOURCE/test/system/helpers.bash"
# shellcheck source=test/system/braking.bash
source "$IOGATE_SOURCE/test/system/braking.bash"
# shellcheck source=test/machine/servers.bash
source "$IOGATE_SOURCE/test/machine/servers.bash"

setup() { cd /tmp || return; }

teardown() {
  if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
    iogate top || true
    journalctl --no-pager -n 10 -u iogate-monitor
    tail -n 15 /var/log/slurm/*.log
  fi
  nfs_unthrottle
  scancel --user root
  wait_until -t 120 jobs_number 0
}

site_set() {
  printf '%s\n' PollInterval=2 JobService=127.0.0.1:7700 "$@" >/etc/slurm/iogate.conf
  systemctl restart iogate-monitor
}

_node_is_idle() { [[ $(sinfo -h -o %T 2>/dev/null) == idle ]]; }

# slurm_configure LINE...: writes Slurm's files for this machine, with these lines in slurm.conf.
slurm_configure() {
  cat >/etc/slurm/slurm.conf <<END
ClusterName=machine
SlurmctldHost=machine
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
SlurmdParameters=config_overrides
MessageTimeout=60
ProctrackType=proctrack/cgroup
JobAcctGatherType=jobacct_gather/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
ReturnToService=2
MailProg=/bin/true
NodeName=machine Sockets=1 CoresPerSocket=16 RealMemory=1500
PartitionName=main Nodes=ALL Default=YES State=UP
END
  printf '%s\n' "$@" >>/etc/slurm/slurm.conf
  echo CgroupPlugin=cgroup/v2 >/etc/slurm/cgroup.conf
}

site_start() {
  local plugins
  plugins=$(CLUSTER_PREFIX=$IOGATE_PREFIX cluster_plugins)
  slurm_configure "PluginDir=$plugins:$(_stock_plugins)" JobSubmitPlugins=iogate \
    BurstBufferType=burst_buffer/iogate
  echo "required $plugins/spank_iogate.so service=127.0.0.1:7700" >/etc/slurm/plugstack.conf
  systemd-sysusers iogate.conf
  systemd-tmpfiles --create iogate.conf
  systemctl daemon-reload
  site_set "$@"
  systemctl start munge slurmctld slurmd
  wait_until -t 120 _node_is_idle
}

site_stop() { systemctl stop slurmd slurmctld iogate-monitor; }

job_cgroups() { echo /sys/fs/cgroup/system.slice/*slurmstepd.scope; }

nfs_unthrottle() { tc qdisc del dev lo root 2>/dev/null || true; }

nfs_throttle() {
  nfs_unthrottle
  tc qdisc add dev lo root handle 1: htb
  tc class add dev lo parent 1: classid 1:1 htb rate "${1/#0/1mbit}" quantum 65536
  [[ $1 != 0 ]] || tc qdisc add dev lo parent 1:1 pfifo limit 0
  tc filter add dev lo parent 1: protocol ip u32 match ip sport 2049 0xffff flowid 1:1
}
