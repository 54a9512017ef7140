#!/usr/bin/env bats
# What jobs cost on the kernel's own NFS client and server.
# shellcheck disable=SC2016

load helpers

setup_file() {
  nfs_start
  site_start 'StorageName=se1 Default=yes Slots=100 Mount=/nfs'
  truncate -s 100G /export/input{1..9}
  head -c 8M /dev/zero | tee /export/cached >/var/tmp/local
  sync
  cat /nfs/cached >/dev/null
  cat >/tmp/map.py <<'END'
import mmap, os, sys
pages = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, prot=mmap.PROT_READ)
for offset in range(0, len(pages), 65536):
    pages[offset]
END
}

teardown_file() {
  site_stop
  nfs_stop
}

# start NAME COMMAND: a job that runs for 30 seconds.
start() { submit -J "$1" --wrap "timeout -s KILL 30 bash -c '$2'" >/dev/null; }

record() { iogate audit --jobs --json | jq -ce ".jobs[] | select(.name == \"$1\")"; }
has_left() { [[ -z $(squeue -h -n "$1") ]] || { sleep 3 && false; }; }

# costs NAME CONDITION: prints the job's figures, which must satisfy the jq CONDITION.
costs() {
  wait_until -t 300 has_left "$1"
  wait_until record "$1" >/dev/null
  record "$1" | jq -r '"# \(.name): \(.streams * 100 | round / 100) streams, " +
    "\(.storage_bytes / .wall_seconds / 1000 | round) kB/s"' >&3
  record "$1" | jq -e "$2"
}

# shows NAME CONDITION: the job's entry in "iogate top" satisfies it.
shows() {
  sleep 1
  iogate top --json | jq -e "any(.jobs[]; .job_id == \"$(squeue -h -n "$1" -o %i)\" and ($2))" >/dev/null
}

one_stream='.streams > 0.7 and .streams < 1.2'

@test "on an idle server read(), mmap() and write() are about one stream each" {
  # Under emulation these clients are limited by their own CPU, and that time counts as computing.
  most_of_one='.streams > 0.5 and .streams < 1.2'
  start idle_read 'cat /nfs/input1 >/dev/null'
  costs idle_read "$most_of_one and .storage_bytes > 30e6"
  start idle_mmap 'python3 /tmp/map.py /nfs/input2'
  costs idle_mmap "$most_of_one and .storage_bytes > 10e6"
  start idle_write 'while dd if=/dev/zero of=/nfs/output bs=1M count=64 status=none; do :; done'
  costs idle_write "$most_of_one and .storage_bytes > 10e6"
}

@test "an open file, the page cache and a local disk cost nothing" {
  start open_file 'exec 3</nfs/input3 4>/nfs/log; sleep 60'
  start cached 'while cat /nfs/cached >/dev/null; do :; done'
  start local_disk 'exec >/nfs/log; while dd if=/var/tmp/local of=/var/tmp/copy bs=1M \
    iflag=direct oflag=direct status=none; do echo copied; done'
  costs open_file '.streams < 0.05'
  # Each open() asks the server whether the file has changed.
  costs cached '.streams < 0.3 and .storage_bytes < 1e6 and .io_bytes > 16e6'
  costs local_disk '.streams < 0.05 and .storage_bytes < 1e6 and .io_bytes > 16e6'
}

@test "on a collapsed server they are still one stream, as are short processes and look-ups" {
  nfs_throttle 4mbit
  start slow_read 'cat /nfs/input4 >/dev/null'
  start slow_mmap 'python3 /tmp/map.py /nfs/input5'
  start slow_short 'for ((n = 0; ; n++)); do
    dd if=/nfs/input6 of=/dev/null bs=4k count=1 skip=$((n * 1000)) status=none; done'
  start slow_lookups 'for ((n = 0; ; n++)); do test -e /nfs/missing$n; done'
  start slow_container 'unshare --mount sh -c "mount --bind /nfs /srv; cat /srv/input7 >/dev/null"'
  wait_until shows slow_read ".storage == \"se1\" and $one_stream and .wait_share > 0.8"
  for name in slow_{read,mmap,short,lookups,container}; do
    costs "$name" "$one_stream and .storage_bytes < 20e6"
  done
}

@test "a server that hangs stops neither the reports nor the end of a job" {
  nfs_unthrottle
  site_set 'StorageName=se1 Default=yes Slots=100'
  submit -J hung --wrap 'cat /nfs/input8 >/dev/null'
  submit -J bystander --wrap 'exec 3</nfs/input9; touch /tmp/opened; sleep 3000'
  wait_until -t 120 shows hung '.storage == "se1" and .read_bytes_per_second > 0'
  wait_until test -e /tmp/opened
  nfs_throttle 0
  wait_until shows hung ".storage == \"se1\" and $one_stream and .read_bytes_per_second == 0"
  stays 10 shows hung '.wait_share > 0.9'
  refute shows bystander '.streams > 0'
  scancel -n hung
  costs hung "$one_stream"
  nfs_unthrottle
}
