# shellcheck shell=bash
# For tests of spank_iogate.so. Load it after helpers.
#
# slurmd can be given a cgroup namespace rooted in new groups below the test's own, so that whatever
# Slurm and the plugin make stays below those.

# new_group CONTROLLERS: makes a group below the test's own, in the v1 hierarchy of that name or, for
# "", in v2's. It sets $group, and skips the test if it cannot.
new_group() {
  local mount own kind=(-t cgroup2)
  [[ -z $1 ]] || kind=(-t cgroup -O "${1%%,*}")
  mount=$(findmnt -nf "${kind[@]}" -o TARGET) || skip "no ${1:-v2} hierarchy is mounted"
  own=$(sed -n "s/^[0-9]*:$1://p" /proc/self/cgroup)
  group=$mount${own%/}/${BATS_RUN_TMPDIR##*/}
  mkdir "$group" || skip "cannot make a cgroup"
  echo "$group" >>"$CLUSTER_DIR/cgroups"
}

# Has Slurm track jobs in v1's freezer and count their CPU time in cpuacct.
use_v1() {
  local wrapper=$CLUSTER_DIR/bin/slurmd name controllers group joins='' mounts=''
  for name in freezer cpuacct memory blkio cpu; do
    controllers=$(_v1_hierarchy "$name") || skip "no $name in cgroup v1"
    [[ $mounts == *" $controllers "* ]] || new_group "$controllers"
    joins+="echo \$\$ >$group/cgroup.procs; "
    mounts+="mkdir $name; mount -t cgroup -o $controllers none $name; "
  done
  mkdir -p "${wrapper%/*}"
  cat >"$wrapper" <<END
#!/bin/bash -e
$joins
exec unshare --cgroup --mount bash -ec 'umount -Rl /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup
  cd /sys/fs/cgroup; $mounts exec $(command -v slurmd) "\$@"' - "\$@"
END
  chmod +x "$wrapper"
  PATH=${wrapper%/*}:$PATH
  cluster_set ProctrackType=proctrack/cgroup JobAcctGatherType=jobacct_gather/cgroup
  echo CgroupPlugin=cgroup/v1 >"$CLUSTER_DIR/cgroup.conf"
}

job_cgroups() { cat "$CLUSTER_DIR/cgroups"; }

teardown() {
  local groups=() group
  if [[ -e $CLUSTER_DIR/cgroups ]]; then mapfile -t groups <"$CLUSTER_DIR/cgroups"; fi
  if [[ -z ${BATS_TEST_COMPLETED-} ]]; then iogate audit --jobs || true; fi
  findmnt -rno TARGET -t fuse,fuse.slowfs | grep "^$CLUSTER_DIR/" | xargs -r umount -l
  common_teardown
  for group in "${groups[@]}"; do wait_until cgroup_remove "$group"; done
}

# plug_in [OPTION...]: call between cluster_create and cluster_boot.
plug_in() {
  echo "optional $(cluster_plugins)/spank_iogate.so $*" >"$CLUSTER_DIR/plugstack.conf"
  # Without a file, slurmstepd logs to syslog.
  cluster_set "SlurmdLogFile=$CLUSTER_DIR/log/nodes.log"
}

# create_measured [CLUSTER_OPTION...]: cluster_create, with a job service and the plugin.
create_measured() {
  cluster_create --iogate JobService=127.0.0.1:7700 "$@"
  plug_in service=127.0.0.1:7700
}

# No job is left, and no slurmstepd, which stays until the service has confirmed its last report.
steps_have_reported() { jobs_number 0 && ! pgrep -f '^slurmstepd: ' >/dev/null; }

# Writes the scripts "reader" and "spinner", which run for as many seconds as their argument says.
# The reader bypasses the page cache, so its file must be on a disk.
write_workloads() {
  # The cluster's own folders are in memory.
  local data=$CLUSTER_DIR/disk disk
  disk=$(mktemp -d /var/tmp/iogate-test.XXXXXX)
  mkdir "$data" && mount --bind "$disk" "$data" && chmod 755 "$data"
  head -c 16M /dev/urandom >"$data/input"
  sync "$data/input"
  # Once mounted by itself, the file needs no name on the disk, and nothing is left behind.
  umount "$CLUSTER_ROOT/input" 2>/dev/null || touch "$CLUSTER_ROOT/input"
  mount --bind "$data/input" "$CLUSTER_ROOT/input"
  umount "$data" && rm -r "$disk"
  # Its reads are long, so that it waits for the disk most of the time even when CPUs are scarce.
  cat >reader <<END
#!/usr/bin/perl
use Fcntl qw(O_RDONLY O_DIRECT);
my (\$end, \$size) = (time + \$ARGV[0] + 1, 16 << 20);
sysopen my \$file, '$CLUSTER_ROOT/input', O_RDONLY | O_DIRECT or die \$!;
my \$buffer = ' ' x (\$size + 8192);
\$buffer .= ' ';
my \$aligned = 4096 - unpack('J', pack 'p', \$buffer) % 4096;
while (time < \$end) { sysseek \$file, 0, 0; sysread \$file, \$buffer, \$size, \$aligned or die \$! }
END
  cat >spinner <<'END'
#!/bin/bash
end=$((SECONDS + $1 + 1))
while ((SECONDS < end)); do :; done
END
  chmod +x reader spinner
}

# keep_cached FILE: until the test ends. Some machines evict idle pages however much memory is free.
keep_cached() {
  daemon_start "lock-${1##*/}" "$(program workloads)" lock "$1"
  wait_until grep -q locked "$CLUSTER_DIR/log/lock-${1##*/}.log"
}

# measured JOB CONDITION: the job's record in "iogate audit" satisfies the jq CONDITION.
measured() {
  iogate audit --jobs --json | jq -e "any(.jobs[]; .job == $1 and ($2))" >/dev/null
}

# expect JOB CONDITION: the job's record comes to satisfy it, and still does once its steps have
# sent their last reports. The gate may tell of the job's end before they do.
expect() {
  wait_until measured "$@" && wait_until refute pgrep -f "^slurmstepd: \[$1\." >/dev/null && measured "$@"
}

# [AS=USER] await_learned SBATCH_ARGUMENT...: until the gate has a cost for such a job, which is a
# moment after the audit shows it.
await_learned() {
  local probe
  probe=$(as_user "${AS:-root}" sbatch --parsable --output=/dev/null --hold "$@")
  wait_until explained "$probe" '.weight_source == "learned"'
  scancel "$probe"
}
