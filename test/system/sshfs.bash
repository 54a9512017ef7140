# shellcheck shell=bash
# A real FUSE client and its real server, in a private cluster.

# sshfs_start FOLDER MOUNT_POINT RATE: OpenSSH's server gives the folder over a link of that rate,
# such as 48mbit. Nothing is encrypted.
sshfs_start() {
  mkdir -p "$2"
  tc qdisc add dev lo root handle 1: htb
  tc class add dev lo parent 1: classid 1:1 htb rate "$3" quantum 65536
  tc filter add dev lo parent 1: protocol ip u32 match ip sport 2222 0xffff flowid 1:1
  daemon_start sftp socat TCP4-LISTEN:2222,bind=127.0.0.1,reuseaddr,nodelay \
    EXEC:/usr/lib/openssh/sftp-server,nofork
  await_port sftp 'sport = :2222'
  daemon_start sshfs sshfs -f -o directport=2222,allow_other "127.0.0.1:$1" "$2"
  wait_until mountpoint -q "$2"
}
