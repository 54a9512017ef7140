# shellcheck shell=bash
# The workloads of test/bench/unaided: their servers, jobs and contenders.
# shellcheck disable=SC2034,SC2154

# Sets the server, the jobs and the contenders. data and metadata are as slowfs takes them, and
# iops is for the virtual machine's disk.
define() {
  server=slowfs data=50 metadata=20 cpus=32 iops=60 ours=(iogate) counts=()
  case $1 in
    readers) data=50,6,0.45 tasks=130 counts=(6 7 8) work='read 4' ;;
    look-ups) metadata=25,4,0.45 tasks=160 counts=(13 15 17) work='look 2; compute 8' ;;
    checkpoints)
      data=50,6,0.8 tasks=32 ours=(brake) counts=(12 16 20)
      work='for n in 1 2 3; do sleep 15; write 3; done'
      ;;
    crowded) data=50,8,0,8 tasks=150 work='read 4' ;;
    healthy) tasks=150 work='read_at_own_speed 20' ;;
    cache) server=cache tasks=80 counts=(6 7 8) work='reread 7' ;;
    xrootd) server=xrootd tasks=100 counts=(8 10 12) work=download ;;
    sshfs) server=sshfs tasks=80 counts=(1 2 4) work=read_large ;;
    nfs-reads) server=nfs cpus=16 tasks=40 counts=(4 8) work=read_large ;;
    nfs-files) server=nfs cpus=16 iops=25 tasks=50 counts=(4 8) work=read_small ;;
    samba) server=samba cpus=16 tasks=40 counts=(4 8) work=read_large ;;
    *) echo "there is no workload '$1'" >&2 && return 2 ;;
  esac
  [[ $server == slowfs ]] || ours=(iogate brake)
}

# The functions with a number take so many seconds on idle storage, give or take a fifth.
write_job() {
  cat >job <<END
#!/bin/bash
set -eo pipefail
task=\$SLURM_ARRAY_TASK_ID at=$at
RANDOM=\$(($seed * 1000 + (task - 1) % $tasks + 1)) && percent=\$((80 + RANDOM % 41))
requests() { count=\$((\$1 * percent * 10 / \$2)); }
read() { requests "\$1" ${data%%,*} && dd if=\$at/input of=/dev/null bs=32k count=\$count status=none; }
write() { requests "\$1" ${data%%,*} && dd if=/dev/zero of=\$at/\$SLURM_JOB_ID bs=4k count=\$count status=none; }
look() { requests "\$1" $((2 * ${metadata%%,*})) && perl -e "stat q(\$at/input) for 1..\$count"; }
compute() { sleep \$((\$1 * percent))e-2; }
reread() {
  requests "\$1" $((24 * ${data%%,*}))
  xargs curl -fsS --fail-early >/dev/null < <(yes "\$at/\$SLURM_JOB_ID/[1-24]" | head -n \$count)
}
read_at_own_speed() {
  if ((RANDOM % 2)); then file=input time=${data%%,*}; else file=input.slow time=$((4 * ${data%%,*})); fi
  requests "\$1" \$time && dd if=\$at/\$file of=/dev/null bs=\$((4 << RANDOM % 6))k count=\$count status=none
}
download() { XRD_CPCHUNKSIZE=131072 XRD_CPPARALLELCHUNKS=1 xrdcp -sf --xrate 1m \$at/large/\$task /dev/null; }
read_large() { dd if=\$at/large/\$task of=/dev/null bs=64k count=\$percent status=none; }
read_small() { tar -C \$at/small -c \$task | wc -c >/dev/null; }
$work
echo "\$EPOCHREALTIME" >>ends
END
}
