# shellcheck shell=bash
# Helpers for the tests of the monitor alone, with no Slurm.

STATE=$CLUSTER_DIR/state

# configure LINE...: replaces iogate.conf.
configure() {
  printf '%s\n' "StateDir=$STATE" PollInterval=0.25 "StaleAfter=${STALE_AFTER:-20}" "$@" \
    >"$CLUSTER_DIR/iogate.conf.new"
  mv "$CLUSTER_DIR"/iogate.conf{.new,}
}

# entry NAME CONDITION: the jq condition holds for that resource in the snapshot.
entry() {
  jq -e --arg name "$1" "any(.resources[]; .name == \$name and ($2))" "$STATE/snapshot.json" \
    >/dev/null 2>&1
}

# reads NAME LOAD
reads() { entry "$1" ".load == $2 and .problem == \"\""; }
# unknown NAME REGEX: it has no load, for that reason.
unknown() { entry "$1" ".load == null and (.problem | test(\"$2\"))"; }

# stands NAME LOAD REGEX: it keeps that load, though its polls fail for that reason.
stands() { entry "$1" ".load == $2 and (.problem | test(\"$3\"))"; }

# put FILE TEXT...: replaces the file in one step.
put() { printf '%s\n' "${@:2}" >"$1.new" && mv "$1.new" "$1"; }

listening() { [[ $(ss -Hltn "sport = :$1") ]]; }

# For a monitor with Listen=9477.
get() { curl -fsS --max-time 20 "localhost:9477$1"; }
exports() { get /metrics 2>/dev/null | grep -Fx -- "$1" >/dev/null; }

# web_start PORT [TLS_OPTIONS]: answers /NAME with the file ./NAME, or runs ./NAME.sh, which prints
# the whole response. Requests are appended to ./requests.
web_start() {
  cat >answer <<'END'
#!/bin/bash
read -r _ target _
while read -r line && [[ $line != $'\r' ]]; do echo "$target ${line%$'\r'}" >>requests; done
file=.${target%%\?*}
[[ -e $file.sh ]] && exec bash "$file.sh"
[[ -e $file ]] || exec printf 'HTTP/1.0 404 Not Found\r\n\r\n{"load": 0}'
printf 'HTTP/1.0 200 OK\r\n\r\n' && exec cat "$file"
END
  chmod +x answer
  local kind=TCP
  [[ -z ${2-} ]] || kind=OPENSSL
  daemon_start "web-$1" socat "$kind-LISTEN:$1,bind=127.0.0.1,fork,reuseaddr${2:+,$2}" EXEC:./answer
  wait_until listening "$1"
}

# gate_says SCRIPT: keeps status.json fresh, as the gate does. The jq script gives its "storage",
# and may use $n, the number of the round.
gate_says() {
  daemon_stop gate
  # shellcheck disable=SC2016
  daemon_start gate bash -c 'for ((n = 0; ; n++)); do
      jq -n --argjson n $n "{version: 1, time: now, mode: \"enforce\", storage: [$0]}" >"$1.new" &&
        mv "$1.new" "$1"
      sleep 0.5
    done' "$1" "$STATE/status.json"
}

# prometheus_start TARGET: a real Prometheus on port 9090 that scrapes it every second.
prometheus_start() {
  put prometheus.yml "global: {scrape_interval: 1s}" \
    "scrape_configs: [{job_name: iogate, static_configs: [{targets: ['$1']}]}]"
  daemon_start prometheus prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
    --web.listen-address=127.0.0.1:9090
  wait_until listening 9090
}

teardown() {
  [[ ${BATS_TEST_COMPLETED-} ]] || jq -c '.resources[]' "$STATE/snapshot.json" || true
  common_teardown
}
