# shellcheck shell=bash
# For tests under slurmdbd. Load it after helpers.

# dbd_start: starts MariaDB and slurmdbd, and has Slurm enforce their limits. Call it between
# cluster_create and cluster_boot. It skips the test if they are not installed.
dbd_start() {
  local program home=$CLUSTER_DIR/database
  for program in slurmdbd mariadbd mariadb-install-db; do
    command -v "$program" >/dev/null || skip "$program is not installed"
  done
  local options=(--no-defaults --datadir="$home" --user=slurm --innodb-log-file-size=8M
    --innodb-buffer-pool-size=32M --innodb-use-native-aio=0)
  install -d -o slurm "$home"
  mariadb-install-db "${options[@]}" --skip-test-db >"$CLUSTER_DIR/log/mariadb.log" 2>&1
  # Only this test's network namespace can reach the server.
  daemon_start mariadb mariadbd "${options[@]}" --skip-grant-tables --bind-address=127.0.0.1 \
    --socket="$home/socket" --pid-file="$home/pid"
  await_port mariadb 'sport = :3306'

  munge_start
  install -o slurm -m 600 /dev/stdin "$CLUSTER_DIR/slurmdbd.conf" <<END
DbdHost=ctl1
SlurmUser=slurm
AuthInfo=socket=$CLUSTER_DIR/munge/socket
PidFile=$home/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
END
  daemon_start slurmdbd slurmdbd -D
  await_port slurmdbd 'sport = :6819'
  cluster_set AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=ctl1 \
    "AccountingStoragePass=$CLUSTER_DIR/munge/socket" AccountingStorageEnforce=associations,limits,qos
  wait_until accounts add cluster private
}

# accounts SACCTMGR_ARGUMENT...
accounts() { sacctmgr --immediate "$@" >/dev/null; }
