#!/usr/bin/env bats
# The sources that are read over HTTP, against a real server where Debian has one.

load helpers
load monitor

# scraped NAME KEYS: an SE that is read from the test's Prometheus.
scraped() { echo "StorageName=$1 Slots=1 Monitor=prometheus Url=http://localhost:9090 $2"; }
# served NAME KIND URL [KEYS]
served() { echo "StorageName=$1 Slots=1 Monitor=$2 Url=$3 ${4-}"; }

@test "HTTPS is verified, and tokens are sent but never shown" {
  for name in localhost other client; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
      -keyout $name.key -out $name.pem 2>/dev/null
  done
  chmod a+r ./*.key
  web_start 8443 cert=localhost.pem,key=localhost.key,verify=0
  web_start 8444 cert=other.pem,key=other.key,verify=0
  web_start 8445 cert=localhost.pem,key=localhost.key,cafile=client.pem
  put load '{"load": 0.5}'
  put token $'secret-1\r'
  trust=CaFile=$PWD/localhost.pem
  configure PollInterval=0.25 \
    "$(served good json https://localhost:8443/load "$trust TokenFile=$PWD/token")" \
    "$(served untrusted json 'https://me:secret-2@localhost:8443/load?authz=secret-3')" \
    "$(served misnamed json https://localhost:8444/load "CaFile=$PWD/other.pem")" \
    "$(served nameless json https://localhost:8445/load "$trust")" \
    "$(served client json https://localhost:8445/load \
      "$trust CertFile=$PWD/client.pem KeyFile=$PWD/client.key")"
  monitor_start
  wait_until reads good 0.5
  wait_until reads client 0.5
  wait_until unknown untrusted certificate
  wait_until unknown misnamed 'host ?name'
  wait_until unknown nameless .
  grep -x '/load Authorization: Bearer secret-1' requests
  put token secret-4
  wait_until grep -q 'Bearer secret-4' requests
  put token secret-5 'X-Other: header'
  wait_until stands good 0.5 'one token'
  refute grep -r secret "$STATE" "$CLUSTER_DIR/log/monitor.log"
}

@test "errors, floods and old documents are unknown" {
  web_start 8080
  put flood.sh "printf 'HTTP/1.0 200 OK\r\n\r\n'; exec yes"
  put moved.sh "printf 'HTTP/1.0 302 Found\r\nLocation: /load\r\n\r\n0'"
  put cut.sh "printf 'HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\n0'"
  put old.sh "printf 'HTTP/1.0 200 OK\r\nLast-Modified: Sat, 01 Jan 2000 00:00:00 GMT\r\n\r\n0'"
  put dated '{"load": 0, "time": 946684800000}'
  at=http://localhost:8080
  configure "$(for name in flood moved cut old missing; do served $name json $at/$name; done)" \
    "$(served dated json $at/dated TimePath=/time)" "$(served ageless json $at/old MaxAge=0)" \
    "StorageName=failing Slots=1 Monitor=command Command=\"sh -c 'echo 0; echo oh >&2; exit 3'\""
  sed -i s/PollInterval=0.25/PollInterval=5/ "$CLUSTER_DIR/iogate.conf"
  monitor_start
  wait_until unknown flood 'larger than the limit'
  wait_until unknown moved 302
  wait_until unknown cut 'remaining|missing'
  wait_until unknown old stale
  wait_until unknown missing 404
  wait_until unknown dated stale
  wait_until unknown failing 'status 3: oh'
  wait_until reads ageless 0
}

@test "a metrics page's counters become rates, and a reset gives none" {
  page() {
    put page.new '# TYPE sent counter' "sent{disk=\"a\"} $1" "sent{disk=\"b\"} $1" 'open 30'
    touch -d "@$((start + $2))" page.new && mv page.new page
  }
  start=$(($(date +%s) - 100))
  page 1000 0
  configure "$(served se1 metrics "file://$PWD/page" \
    'ThroughputMetric=sent StreamsMetric=open OptimalThroughput=400 MaxAge=600 Timeout=0.5')"
  monitor_start
  wait_until unknown se1 'second sample'
  page 2000 10
  wait_until entry se1 '(.load - 0.5 | fabs) < 0.01 and (.throughput - 200 | fabs) < 4 and .streams == 30'
  page 5 20
  wait_until entry se1 '(.load - 0.5 | fabs) < 0.01 and (.problem | test("reset|second sample"))'
  page 1005 25
  wait_until entry se1 '(.load - 1 | fabs) < 0.02'
}

@test "a server's operations are added up, and NaN spoils only its own field" {
  put page 'ops{operation="read"} 0.4' 'ops{operation="write"} 0.4' 'ops{operation="stat"} 0.7'
  put reply '{"NaN": "a \" NaN", "mean": NaN, "worst": -Infinity, "load": 0.5}'
  configure "$(served ops metrics "file://$PWD/page" 'LoadMetric=ops Combine=sum MaxAge=0')" \
    "$(served good json "file://$PWD/reply" MaxAge=0)" \
    "$(served bad json "file://$PWD/reply" 'LoadPath=/mean MaxAge=0')"
  monitor_start
  wait_until entry ops '.load == 1.5'
  wait_until entry good '.load == 0.5'
  wait_until unknown bad "LoadPath: 'NaN'"
}

@test "a real Prometheus is queried, and old or missing samples are unknown" {
  web_start 8080
  put metrics 'busy{disk="a"} 0.25' 'busy{disk="b"} 0.75' 'reads 0.2' 'writes 0.4' \
    "frozen 0.1 $((($(date +%s) - 60) * 1000))"
  prometheus_start localhost:8080
  configure "$(scraped series 'LoadQuery=busy StreamsQuery="4 * busy"')" \
    "$(scraped mean "LoadQuery='scalar(avg by (job) (busy{disk=~\"a|b\"} * on(job) group_left up))'")" \
    "$(scraped old 'LoadQuery="sum(frozen) + 0 * sum(busy)" MaxAge=30')" \
    "$(scraped names "LoadQuery='max({__name__=~\"reads|writes\"})'")" \
    "$(scraped old-names "LoadQuery='max({__name__=~\"reads|frozen\"})' MaxAge=30")" \
    "$(scraped patient 'LoadQuery=frozen MaxAge=280')" \
    "$(scraped empty LoadQuery=absent_metric)" "$(scraped nan 'LoadQuery=scalar(absent_metric)')" \
    "$(scraped range 'LoadQuery=busy[1m]')" "$(scraped wrong 'LoadQuery=sum(')" \
    "StorageName=own Controller=auto Monitor=metrics Url=http://localhost:9090/metrics \\" \
    "  ThroughputMetric=prometheus_http_response_size_bytes_sum StreamsMetric=process_open_fds"
  sed -i s/PollInterval=0.25/PollInterval=1/ "$CLUSTER_DIR/iogate.conf"
  monitor_start
  wait_until entry series '.load == 0.75 and .streams == 4'
  wait_until reads mean 0.5
  wait_until reads patient 0.1
  wait_until unknown old stale
  wait_until reads names 0.4
  wait_until unknown old-names stale
  wait_until unknown empty 'no series'
  wait_until unknown nan NaN
  wait_until unknown range matrix
  wait_until unknown wrong '400.*parse error'
  wait_until entry own '.throughput > 0 and .streams > 0'
  rm metrics
  wait_until stands series 0.75 'no series'
  daemon_stop prometheus KILL
  wait_until unknown series connect
}

@test "an answer that is marked as partial gives no load" {
  answer() {
    put api/v1/query "{\"status\": \"success\", \"isPartial\": $1, \"data\": {
      \"resultType\": \"vector\", \"result\": [{\"metric\": {}, \"value\": [$(date +%s), \"$2\"]}]}}"
  }
  mkdir -p api/v1
  answer true 0.1
  web_start 9090
  configure "$(scraped se1 'LoadQuery="sum(busy)" MaxAge=0')"
  monitor_start
  wait_until unknown se1 'partial answer'
  answer false 1.5
  wait_until reads se1 1.5
  answer true 0.1
  wait_until stands se1 1.5 'partial answer'
}

@test "check reads 400 web sources with 1,024 file descriptors" {
  prometheus_start localhost:9090
  wait_until curl -fso /dev/null localhost:9090/-/ready
  cluster_start --iogate "StorageName=se1 Slots=1"
  for n in {1..400}; do
    scraped "web$n" "LoadQuery=vector($n) OptimalLoad=$((2 * n))"
  done >>"$CLUSTER_DIR/iogate.conf"
  run -0 prlimit --nofile=1024 iogate check
  (($(grep -c 'web[0-9]* monitor: load 0\.50' <<<"$output") == 400))
}
