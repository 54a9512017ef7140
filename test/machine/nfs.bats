#!/usr/bin/env bats
# What jobs cost on the kernel's own NFS client and server, beside what the server counts.
# shellcheck disable=SC2016

load helpers

setup_file() {
  nfs_start /nfs
  site_start 'StorageName=se1 Default=yes Slots=100 Mount=/nfs'
  truncate -s 100G /export/input{1..9}
  head -c 8M /dev/zero | tee /export/cached >/var/tmp/local
  sync
  mkdir -p /export/tree/{1..10}
  for folder in /export/tree/*; do printf %3000s '' | tee "$folder"/{1..40} >/dev/null; done
  cat >/tmp/map.py <<'END'
import mmap, os, sys
pages = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, prot=mmap.PROT_READ)
for offset in range(0, len(pages), 65536):
    pages[offset]
END
}

teardown_file() {
  site_stop
  nfs_stop /nfs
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
    "\((.read_bytes + .written_bytes) / .wall_seconds / 1000 | round) kB/s"' >&3
  record "$1" | jq -e "$2"
}

# shows NAME CONDITION: the job's entry in "iogate top" satisfies it.
shows() {
  sleep 1
  iogate top --json | jq -e "any(.jobs[]; .job_id == \"$(squeue -h -n "$1" -o %i)\" and ($2))" >/dev/null
}

one_stream='.streams > 0.7 and .streams < 1.2'

# The server counts bytes and requests, but not their time. That is the kernel's own, from the mount.
nfs_counts() {
  awk '$1 == "io" { printf "{\"read_bytes\": %s, \"written_bytes\": %s,", $2, $3 }
    $1 == "rpc" { printf "\"requests\": %s,", $2 }' /proc/net/rpc/nfsd
  awk '$1 ~ /^[A-Z_]+:$/ && NF >= 9 { sum += $9 } END { printf "\"stream_seconds\": %f}", sum / 1000 }' \
    /proc/self/mountstats
}

# alone NAME COMMAND FIGURE=PERCENT...: runs the job by itself, and compares its record with those.
alone() {
  local before
  before=$(nfs_counts)
  start "$1" "$2"
  wait_until -t 300 has_left "$1"
  sync
  agrees "$1" se1 "$(nfs_counts | jq -c "$before as \$before | with_entries(.value -= \$before[.key])")" "${@:3}"
}

@test "bytes agree with an idle server's, through read(), mmap() and write()" {
  alone idle_read 'cat /nfs/input1 >/dev/null' read_bytes=10
  alone idle_mmap 'python3 /tmp/map.py /nfs/input2' read_bytes=10
  alone idle_write 'for n in 1 2 3; do dd if=/dev/zero of=/nfs/output$n bs=1M count=64; done' \
    written_bytes=10
  for name in idle_{read,mmap,write}; do costs "$name" '.streams > 0.05 and .streams < 1.2'; done
}

@test "requests and streams agree with a slow server's, for direct reads and look-ups" {
  nfs_throttle 4mbit
  alone direct 'dd if=/nfs/input3 of=/dev/null bs=32k iflag=direct' read_bytes=10 requests=20 stream_seconds=20
  nfs_throttle 100kbit
  alone lookups 'for ((n = 0; ; n++)); do test -e /nfs/absent$n; done' requests=25 stream_seconds=25
  alone tar 'tar -cf - /nfs/tree | wc -c' requests=25 stream_seconds=25
}

@test "an open file, the page cache and a local disk cost nothing" {
  cat /nfs/cached >/dev/null
  start open_file 'exec 3</nfs/input3 4>/nfs/log; sleep 60'
  start cached 'while cat /nfs/cached >/dev/null; do :; done'
  start local_disk 'exec >/nfs/log; while dd if=/var/tmp/local of=/var/tmp/copy bs=1M \
    iflag=direct oflag=direct status=none; do echo copied; done'
  costs open_file '.streams < 0.05'
  # Each open() asks the server whether the file has changed.
  costs cached '.streams < 0.3 and .read_bytes < 1e6'
  costs local_disk '.streams < 0.05 and .read_bytes < 1e6'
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
    costs "$name" "$one_stream and .read_bytes < 20e6"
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
