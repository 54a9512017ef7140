# shellcheck shell=bash
# What the scripts of the scale benchmark share.

top=$(realpath "$(dirname "$0")/../..")
# shellcheck source=src/demo/cluster.sh
source "$top/src/demo/cluster.sh"
build=$(realpath "${IOGATE_BUILD:-$top/build}")

# run_inside ARGUMENT...: runs this script again in namespaces of its own, as "--inside ARGUMENT...".
run_inside() {
  cluster_isolate "${IOGATE_PREFIX:-$build/stage/prefix}" "$(realpath "$0")" --inside "$@" </dev/null
}

# scale_create JOBS SES [CLUSTER_OPTION...]: a cluster with room for that many jobs, and the SEs se0
# onwards. Each holds the files under its name, and all read the load "all", which is 1.5.
scale_create() {
  local se
  cluster_create --conf "MaxJobCount=$(($1 + 1000))
    MinJobAge=2
    SlurmctldDebug=error
    SlurmdDebug=error
    MessageTimeout=60" "${@:3}"
  for ((se = 0; se < $2; se++)); do
    echo "StorageName=se$se Slots=8 Prefix=/se$se $(load_source all)"
  done >>"$CLUSTER_DIR/iogate.conf"
  load_set all 1.5
}

# submit_in_parallel JOBS KIND: as scale-submit, in four processes.
submit_in_parallel() {
  local part
  for part in 0 1 2 3; do echo "$((($1 + part) / 4)) $2"; done | xargs -P 4 -L 1 "$build/scale-submit"
}

resident_kib() { awk '/^VmRSS/ { print $2 }' "/proc/$(daemon_pid slurmctld)/status"; }

# gate_status JQ_FILTER: read from the file, so that it takes none of slurmctld's time.
gate_status() { jq -r "$1" "$CLUSTER_DIR/state/status.json" 2>/dev/null; }

# Prints the nanoseconds that the plugin's threads have run.
plugin_time() {
  local name
  { grep -lsx iogate-measure /proc/[0-9]*/task/*/comm || true; } |
    while read -r name; do cat "${name%comm}schedstat"; done | awk '{ sum += $1 } END { printf "%.0f", sum }'
}
