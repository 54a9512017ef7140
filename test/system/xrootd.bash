# shellcheck shell=bash
# XRootD servers whose configuration the test chooses, and their readers.

# The line that the manual gives to data servers.
manual_report() { grep '^xrd\.report ' "$IOGATE_SOURCE/doc/monitors.md"; }

# server_start PORT [LINE...]: serves the file /big at 4 MiB/s in all.
server_start() {
  local home=$CLUSTER_DIR/server-$1
  install -d -o nobody "$home"
  truncate -s 2G "$CLUSTER_DIR/data/big"
  put "$home/xrootd.cfg" "xrd.port $1" "all.export /" "oss.localroot $CLUSTER_DIR/data" \
    "all.adminpath $home" "all.pidpath $home" "xrootd.fslib throttle default" \
    "throttle.throttle data 4m" "xrootd.async off" "${@:2}"
  daemon_start "server-$1" setpriv --reuid nobody xrootd -c "$home/xrootd.cfg" -I v4
  await_port "server-$1" "sport = :$1"
}

# readers_start PORT COUNT: small requests keep the traffic even.
readers_start() {
  local n
  for ((n = 0; n < $2; n++)); do
    daemon_start "reader-$1-$n" env XRD_CPCHUNKSIZE=131072 XRD_CPPARALLELCHUNKS=1 \
      xrdcp -sf "root://localhost:$1//big" /dev/null
  done
}
