# shellcheck shell=bash
# The servers of test/bench/unaided. Each serve_NAME runs in the private cluster, and sets:
#   at        the folder or URL of the files
#   storage   its keys for iogate.conf, if "iogate setup" cannot find them
#   list, get for a real server, commands that list the folder $0 and read the file $0
# NFS and Samba run in the virtual machine, on a disk that QEMU throttles.
# shellcheck disable=SC2016,SC2034,SC2154

# shellcheck source=src/demo/cache.sh
source "$top/src/demo/cache.sh"
# shellcheck source=test/system/sshfs.bash
source "$top/test/system/sshfs.bash"
# shellcheck source=test/machine/servers.bash
source "$top/test/machine/servers.bash"

# populate FOLDER TASKS: each task of two runs has a file of 8 MiB and a folder of 30 small ones.
# The bystander has 600 folders, so that no cache answers for the server.
populate() {
  local task folder
  mkdir -p "$1"/{large,small,bystander}
  for ((task = 1; task <= 2 * $2; task++)); do
    head -c 8M /dev/urandom >"$1/large/$task"
    mkdir "$1/small/$task"
    printf %3000s '' | tee "$1/small/$task"/{1..30} >/dev/null
  done
  mkdir "$1/bystander"/{1..600}
  for folder in "$1/bystander"/*; do printf %65536s '' | tee "$folder"/{1..4} >/dev/null; done
}

use_mount() { at=$1 storage='' list='ls -l "$0"' get='cat "$0"'; }

serve_slowfs() {
  at=$CLUSTER_DIR/scratch storage=Mount=$CLUSTER_DIR/scratch
  install -d -m 1777 store "$at"
  truncate -s 100G store/input store/input.slow
  daemon_start slowfs nice -n -20 "$results/slowfs" store "$at" "$data" "$metadata"
  wait_until mountpoint -q "$at"
}

serve_cache() {
  cache_start 192 $((1000 / data)) 40
  at=http://$CACHE_HOST storage=Hosts=$CACHE_HOST get='curl -fsS "$0"'
}

serve_xrootd() {
  mount --bind "$results/files.$workload" "$CLUSTER_DIR/data"
  xrootd_start 8m
  at=root://127.0.0.1:1094/ storage=Hosts=127.0.0.1:1094
  list='xrdfs 127.0.0.1 ls -l "/${0##*//}"' get='xrdcp -s "$0" -'
}

serve_sshfs() {
  sshfs_start "$results/files.$workload" "$CLUSTER_DIR/scratch" 48mbit
  use_mount "$CLUSTER_DIR/scratch"
}

serve_nfs() { use_mount /scratch; }
serve_samba() { use_mount /scratch; }

is_in_machine() { [[ $server == nfs || $server == samba ]]; }

# with_machine_server COMMAND...: runs it with the server mounted on /scratch, and every cache cold.
with_machine_server() {
  mkdir -p /export
  mount -o ro /dev/vdd /export
  # The disk is a hundred times slower than a real one, so SMB's usual requests of 4 MiB shrink too.
  if [[ $server == samba ]]; then samba_start /scratch rsize=65536; else nfs_start /scratch; fi
  "$@"
  "${server}_stop" /scratch
  wait_until umount /export
}
