#!/usr/bin/env bats
# setups: debian newer
# Monitor=xrootd against real servers: Debian's, and version 5.9.

load helpers
load monitor
load newer
load xrootd

setup() {
  common_setup
  [[ $CLUSTER_SETUP != newer ]] || use_newer_xrootd
}

@test "real XRootD servers add up to one SE, through a restart" {
  truncate -s 2G "$CLUSTER_DIR/data/big"
  xrootd_start 4m 1095
  xrootd_start 4m 1096
  configure "StorageName=se1 Slots=1 Monitor=xrootd OptimalStreams=4 RateWindow=3" \
    "ServerName=a Storage=se1 Url=root://localhost:1095" \
    "ServerName=b Storage=se1 Url=root://localhost:1096"
  monitor_start
  wait_until entry se1 '.load == 0 and .streams == 0 and .throughput < 1e5'
  for port in 1095 1096; do
    daemon_start "reader-$port" xrdcp -sf "root://localhost:$port//big" /dev/null
  done
  wait_until entry se1 '.load == 0.5 and .streams == 2 and .throughput > 1e6'
  daemon_stop reader-1096 KILL
  daemon_stop xrootd-1096 KILL
  wait_until entry se1 '.load != null and (.problem | test("^b: "))'
  xrootd_start 4m 1096
  wait_until reads se1 0.25
  daemon_signal xrootd-1096 STOP
  sed -i s/StaleAfter=20/StaleAfter=2/ "$CLUSTER_DIR/iogate.conf"
  wait_until unknown se1 '^b: '
  daemon_signal xrootd-1096 CONT
  wait_until reads se1 0.25
}

@test "without xrd.report, the throughput of open files is unknown" {
  server_start 1094
  STALE_AFTER=5 configure "StorageName=bytes Slots=1 Monitor=xrootd Url=root://localhost OptimalThroughput=8M" \
    "StorageName=streams Slots=1 Monitor=xrootd Url=root://localhost OptimalStreams=2"
  monitor_start
  wait_until entry bytes '.load != null and .load < 0.01'
  readers_start 1094 1
  wait_until unknown bytes 'xrd.report with sync'
  wait_until reads streams 0.5
  entry streams '.throughput == null'
}

@test "with the manual's xrd.report, 5.9 counts the bytes of 40 readers, and older servers give none" {
  server_start 1094 "$(manual_report)"
  STALE_AFTER=3 configure "StorageName=se1 Slots=1 Monitor=xrootd Url=root://localhost \\" \
    "  OptimalThroughput=8Mi RateWindow=3"
  monitor_start
  wait_until entry se1 '.streams == 0'
  readers_start 1094 40
  if [[ $(xrootd -v 2>&1) != v5.[0-8].* ]]; then
    wait_until entry se1 '.streams == 40 and (.load - 0.5 | fabs) < 0.1'
    stays 4 entry se1 '.load > 0.2 and .problem == ""'
  else
    # The throttle keeps a thread busy for each reader, and above 30 this version stops counting.
    wait_until entry se1 '.streams == 40'
    wait_until unknown se1 'no bytes are counted'
  fi
}

@test "a redirector is refused" {
  server_start 1094 "all.role manager" "all.manager localhost:1213"
  configure "StorageName=se1 Slots=1 Monitor=xrootd Url=root://localhost OptimalStreams=2"
  monitor_start
  wait_until unknown se1 'this is a redirector'
}
