# shellcheck shell=bash
# File servers in the virtual machine. Each serves the folder /export, and is mounted on MOUNT.

# nfs_start MOUNT
nfs_start() {
  mkdir -p /export "$1"
  echo '/export 127.0.0.0/8(rw,async,fsid=0,no_root_squash,no_subtree_check)' >/etc/exports
  systemctl start nfs-server
  mount -t nfs4 127.0.0.1:/ "$1"
  # No client has state to reclaim, and files cannot be opened until the server stops waiting for it.
  echo Y 2>/dev/null >/proc/fs/nfsd/v4_end_grace || true
}

# nfs_stop MOUNT
nfs_stop() {
  umount -l "$1"
  systemctl stop nfs-server
}

# samba_start MOUNT [MOUNT_OPTIONS]
samba_start() {
  mkdir -p /export "$1"
  printf '%s\n' '[global]' 'map to guest = bad user' '[export]' 'path = /export' 'guest ok = yes' \
    'writable = yes' >/etc/samba/smb.conf
  systemctl start smbd
  mount -t cifs -o "guest${2:+,$2}" //127.0.0.1/export "$1"
}

# samba_stop MOUNT
samba_stop() {
  umount -l "$1"
  systemctl stop smbd
}
