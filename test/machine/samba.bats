#!/usr/bin/env bats
# What jobs cost on the kernel's SMB client, beside what it has asked of a real Samba.

load helpers

setup_file() {
  install -d -m 777 /export
  # The reader must outlast many samples, which are far apart in the emulated machine.
  truncate -s 1G /export/smb-input
  samba_start /smb
  site_start 'StorageName=se1 Default=yes Slots=100 Mount=/smb'
}

teardown_file() {
  site_stop
  samba_stop /smb
  rm /export/smb-*
}

smb_counts() {
  awk '/^Bytes read:/ { read += $3; written += $6 }
    END { printf "{\"read_bytes\": %d, \"written_bytes\": %d}", read, written }' /proc/fs/cifs/Stats
}

# alone NAME COMMAND FIGURE=PERCENT: runs the job by itself, and compares its record with those.
alone() {
  echo 0 >/proc/fs/cifs/Stats
  sbatch -QW -o /dev/null -J "$1" --wrap "$2"
  sync
  agrees "$1" se1 "$(smb_counts)" "$3"
}

@test "bytes that are read and written agree with the client's count" {
  alone read 'dd if=/smb/smb-input of=/dev/null bs=64k' read_bytes=10
  alone write 'dd if=/dev/zero of=/smb/smb-output bs=64k count=1024 conv=fsync' written_bytes=10
}
