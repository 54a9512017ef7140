#!/usr/bin/env bats
# The recipes of doc/monitors.md, taken from the manual itself. Prometheus and XRootD are real.
# The exporters' pages are in recipes/, where a value of +N is a counter that grows by N a second.

load helpers
load monitor
load newer
load xrootd

# recipe TITLE [SED_OPTION...]: configures the first block under that heading, on this host.
recipe() {
  local lines
  lines=$(awk -v title="### $1" '$0 == title { found = 1 }
    found && /^```/ { if (inside++) exit; next } inside' "$IOGATE_SOURCE/doc/monitors.md")
  [[ $lines == StorageName=* ]]
  configure "$(sed -E "${@:2}" -e 's/[a-z]+\.example\.org/localhost/' <<<"$lines")"
  sed -i s/PollInterval=0.25/PollInterval=1/ "$CLUSTER_DIR/iogate.conf"
}

# exporter_start PAGE PORT
exporter_start() {
  cp "$BATS_TEST_DIRNAME/recipes/$1.prom" page
  cat >metrics.sh <<'END'
printf 'HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n'
awk -v now="$EPOCHREALTIME" '$2 ~ /^\+/ { $2 = sprintf("%.15e", $2 * now) } 1' page
END
  web_start "$2"
}

# scraped_recipe TITLE PAGE PORT: the queries' minute is cut short, so that the test need not wait.
scraped_recipe() {
  exporter_start "$2" "$3"
  prometheus_start "localhost:$3"
  recipe "$1" -e 's/\[1m\]/[5s]/g'
}

# near FIGURE VALUE: a jq condition that holds within 3%.
near() { echo "(.$1 / $2 - 1 | fabs) < 0.03"; }

@test "NFS: the busiest data disk, and the bytes that nfsd moves" {
  exporter_start node_exporter 9100
  recipe NFS
  monitor_start
  wait_until entry nfs "$(near load 1.5) and $(near throughput 400e6) and .problem == \"\""
}

@test "Lustre: the OSTs' throughput, and the busiest metadata target as a second resource" {
  scraped_recipe Lustre lustre_exporter 9169
  monitor_start
  wait_until entry lustre "$(near load 0.5) and $(near throughput 20e9) and .problem == \"\""
  wait_until entry mds "$(near load 1.5) and .problem == \"\""
}

@test "Ceph: the latency of all but the slowest OSD, or else the pools' throughput" {
  scraped_recipe Ceph ceph_mgr 9283
  monitor_start
  wait_until entry ceph ".load == 1.2 and $(near throughput 4e9) and .problem == \"\""
  sed -i -E '/^ceph_osd_apply/s/ .*/ 0.0/' page
  wait_until entry ceph "$(near load 0.4)"
}

@test "GPFS: the waiters, whose count begins anew at each scrape" {
  exporter_start gpfs_exporter 9303
  recipe GPFS
  monitor_start
  wait_until entry gpfs '.load == 0.2 and .problem == ""'
  sed -i '/_count/s/40/10/' page
  wait_until entry gpfs '.load == 0.05 and .problem == ""'
}

@test "BeeGFS: the longest queue that beegfs-mon has stored" {
  echo '{"results":[{"statement_id":0,"series":[{"name":"storage","columns":["time","max"],
    "values":[["2027-01-01T00:00:00Z",30]]}]}]}' >query
  web_start 8086
  recipe BeeGFS
  monitor_start
  wait_until entry beegfs '.load == 0.6 and .problem == ""'
}

xrootd_cluster() {
  for port in 110{1..5}; do server_start "$port" "$(manual_report)"; done
  recipe 'An XRootD cluster' -e 's/d([1-5])\.example\.org/localhost:110\1/'
  monitor_start
  wait_until reads xrd 0
  readers_start 1101 5
  readers_start 1102 1
  readers_start 1105 2
  # The loads are 5/200, 1/200, 0, 0 and 2/100, and three servers send 4 MiB/s each.
  wait_until entry xrd '.load == 0.02 and .streams == 8 and (.throughput / 12.58e6 - 1 | fabs) < 0.15'
  daemon_stop server-1103 KILL
  wait_until entry xrd '.streams == 10 and (.problem | test("^d3: "))'
}

@test "XRootD: the second busiest of five servers, one of which may fail" {
  xrootd_cluster
}

@test "XRootD 5.9: the same" {
  use_newer_xrootd
  xrootd_cluster
}

# pool_group NAME DEMAND...: a pool for each DEMAND, whose queue runs 20 movers at most.
pool_group() {
  mkdir -p "api/v1/poolgroups/$1"
  jq -n '{costDataForPools: [$ARGS.positional | to_entries[] | ([.value, 20] | min) as $active |
      {active: $active, queued: (.value - $active), readers: $active, writers: 0} as $movers |
      {key: "pool\(.key)", value: {mover: ($movers + {maxActive: 120}), extendedMoverHash: {
        webdav: ($movers + {maxActive: 20}), regular: {active: 0, queued: 0, maxActive: 100}}}}] |
    from_entries}' --jsonargs "${@:2}" >"api/v1/poolgroups/$1/reply"
  put "api/v1/poolgroups/$1/queues.sh" \
    "[[ \$(grep /$1/.*Authorization requests | tail -n 1) == *' Bearer good' ]] ||" \
    "  exec printf 'HTTP/1.0 401 Unauthorized\r\n\r\n'" \
    "printf 'HTTP/1.0 200 OK\r\n\r\n'" "cat api/v1/poolgroups/$1/reply"
}

@test "dCache: all but the fullest pool of each group, with a token" {
  mkdir certificates
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
    -keyout key.pem -out certificates/host.pem 2>/dev/null
  openssl rehash certificates
  pool_group atlas 1 2 3 4 5 6 7 8 24 200
  pool_group cms 10 12
  web_start 3880 cert=certificates/host.pem,key=key.pem,verify=0
  put dcache.token expired
  recipe 'A whole dCache' -e "s#/etc/(iogate|grid-security)/#$PWD/#g"
  monitor_start
  wait_until unknown dcache '401; check TokenFile'
  put dcache.token good
  wait_until entry dcache '(.load - 1.5 | fabs) < 1e-9 and .streams == 98 and .problem == ""'
}
