#!/usr/bin/env bats
# The monitor's metrics, and the alert rules and dashboard that use them.

load helpers
load monitor
load job_service

SHIPPED=$IOGATE_SOURCE/etc/monitoring

status_of() { curl -s -o /dev/null -w '%{http_code}' "${@:2}" "localhost:9477$1"; }
names() { grep -Eoh 'iogate_[a-z_]+' "$@" | sort -u; }

# Starts a monitor that has something to say for every metric.
monitor_with_everything() {
  cluster_create
  munge_start
  configure Listen=9477 "MetricsFile=$PWD/iogate.prom" JobService=ctl1:7700 \
    "StorageName=se2 Controller=score" "StorageName=se3 Mount=/se3" \
    "StorageName=se1 Slots=8 Brake=yes PrestageCommand=true $(load_source se1) \\" \
    "  ThroughputPath=/bytes StreamsPath=/streams"
  load_set se1 '{"load": 1.3, "bytes": 5e9, "streams": 40}'
  gate_says '{name: "se2"}, {name: "se1", state: "overloaded", slots: 8, held: 600,
    causes: {load: 600}, vos: [{name: "a\"b\\", held: 600}]}'
  service_start
  enter root report
  # It ends with the monitor.
  { while step 1 user1 $((++wall)) 3; do sleep 0.2; done; } >/dev/null 2>&1 3>&- &
  wait_until exports 'iogate_load{resource="se1"} 1.3'
  wait_until exports 'iogate_jobs_held{resource="se1"} 600'
  wait_until grep -q '^iogate_controller_slots' iogate.prom
  wait_until exports 'iogate_user_streams{resource="se1",user="user1"} 3'
}

@test "the metrics pass promtool, and are those that the manual, alerts and dashboard name" {
  monitor_with_everything
  # The user's series is gone for a moment whenever the reports come a second late.
  save_page() { get /metrics >page && grep -q '^iogate_user_streams' page; }
  wait_until save_page
  promtool check metrics <page
  promtool check metrics <iogate.prom
  exports 'iogate_state{resource="se1",state="overloaded"} 1'
  exports 'iogate_slowdown{resource="se3",work="metadata"} 1'
  diff <(names page) <(names "$IOGATE_SOURCE/doc/metrics.md")
  [[ -z $(comm -13 <(names page) <(names "$SHIPPED"/*)) ]]

  load_set se1 null
  wait_until exports 'iogate_source_up{resource="se1"} 0'
  exports 'iogate_load{resource="se1"} 1.3'
  sed -i s/StaleAfter=20/StaleAfter=1/ "$CLUSTER_DIR/iogate.conf"
  has_load() { get /metrics | grep '^iogate_load{resource="se1"' >/dev/null; }
  wait_until refute has_load
  cluster_set PrivateData=usage
  wait_until refute exports 'iogate_user_streams{resource="se1",user="user1"} 3'
  wait_until exports 'iogate_measured_streams{resource="se1"} 3'
}

@test "every panel of the dashboard gets data from a real Prometheus" {
  answered() {
    curl -fsS localhost:9090/api/v1/query --data-urlencode "query=$1" | jq -e '.data.result[0]'
  }
  monitor_with_everything
  prometheus_start localhost:9477
  mapfile -t queries < <(jq -r '.panels[].targets[].expr |
    gsub("\\$resource"; ".*") | gsub("\\$__rate_interval"; "1m")' "$SHIPPED/dashboard.json")
  ((${#queries[@]} > 10))
  for query in "${queries[@]}"; do wait_until answered "$query" >/dev/null; done
}

@test "the alert rules fire when they should" {
  promtool check rules "$SHIPPED/alerts.yml"
  promtool test rules "$IOGATE_SOURCE/test/system/alerts.yml"
}

@test "the endpoint is off by default, serves the status, and outlasts bad clients" {
  configure "StorageName=se1 Controller=score"
  monitor_start
  wait_until entry se1 true
  [[ -z $(ss -Hltn) ]]
  gate_set Listen=9477
  wait_until exports 'iogate_gate_up 0'
  [[ $(status_of /status) == 503 && $(status_of /other) == 404 ]]
  [[ $(status_of /metrics -X POST) == 405 && $(status_of /metrics --head) == 200 ]]
  [[ $(status_of /metrics -H "X: $(printf %9000s x | tr ' ' x)") == 431 ]]
  [[ $(status_of '/metrics?a=b' --http1.0) == 200 ]]
  curl -sI localhost:9477/metrics | grep -Fx $'Content-Type: text/plain; version=0.0.4\r'
  # shellcheck disable=SC2034
  for _ in {1..100}; do exec {idle}<>/dev/tcp/127.0.0.1/9477; done
  gate_says '{name: "se1", held: 7}'
  wait_until exports 'iogate_gate_up 1'
  get /status | jq -e '.storage[0].held == 7'
  gate_set Listen=9478
  wait_until listening 9478
  refute listening 9477
}
