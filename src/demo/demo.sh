# shellcheck shell=bash
# What "iogate demo" runs: demo.sh PREFIX [--keep] [--observe] [--json] [PART...]
set -euo pipefail

here=$(dirname "$(realpath "$0")")
# shellcheck source=cluster.sh
source "$here/cluster.sh"
# shellcheck source=parts.sh
source "$here/parts.sh"
# shellcheck source=cache.sh
source "$here/cache.sh"
# shellcheck source=untagged.sh
source "$here/untagged.sh"
# shellcheck source=steering.sh
source "$here/steering.sh"

PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
all_parts=(untagged gate same-file boost nodes shares resource transfer brake)
prefix=$(realpath "$1") inside=false keep=false json=false mode=enforce parts=()
for argument in "${@:2}"; do
  case $argument in
    --inside) inside=true ;;
    --keep) keep=true ;;
    --json) json=true ;;
    --observe) mode=observe ;;
    *) parts+=("$argument") ;;
  esac
done
((${#parts[@]})) || parts=("${all_parts[@]}")
[[ ${parts[*]} != none ]] || parts=()

refuse() {
  echo "iogate: $2" >&2
  exit "$1"
}

wants() { [[ " ${parts[*]} " == *" $1 "* ]]; }

check_needs() {
  local part program missing=()
  local programs=(slurmctld slurmd sbatch munged xrootd xrdcp jq ip ss unshare setpriv flock)
  if wants untagged; then programs+=(nginx curl); fi
  for part in "${parts[@]}"; do
    [[ $part != *' '* && " ${all_parts[*]} " == *" $part "* ]] ||
      refuse 2 "the demo has no part '$part'; it has ${all_parts[*]}"
  done
  ((EUID == 0)) || refuse 1 "the demo needs root, to give its cluster a private network; use sudo"
  for program in "${programs[@]}"; do
    command -v "$program" >/dev/null || missing+=("$program")
  done
  ((${#missing[@]} == 0)) || refuse 1 "the demo needs these programs: ${missing[*]}"
  unshare --net --pid --fork --mount-proc true ||
    refuse 1 "the demo needs namespaces, which this machine or container does not allow"
}

# Every process and file of the cluster is in namespaces that end with this shell.
run_isolated() {
  trap 'echo; echo "Interrupted. The cluster is gone." >&2; exit 130' INT TERM HUP
  # shellcheck disable=SC2046
  trap 'kill -KILL $(jobs -p) 2>/dev/null || true' EXIT
  if wants brake; then cluster_reserve_cgroups; fi
  "${CLUSTER_ISOLATE[@]}" "$prefix" bash "${here/#"$prefix"/$CLUSTER_ROOT/prefix}/demo.sh" \
    "$CLUSTER_ROOT/prefix" "${@:2}" --inside <&0 &
  wait $!
}

start_cluster() {
  echo "Starting a private cluster: Slurm $(slurmd -V | tr -dc 0-9.) with two nodes of eight CPUs."
  cluster_create --setup both --sched "iogate_mode=$mode"
  has_cgroups=false has_site=false
  if wants brake && cluster_use_cgroups; then has_cgroups=true; fi
  cluster_boot
}

# Sets up the storage of every part but "untagged", once.
start_site() {
  ! $has_site || return 0
  has_site=true
  heading "A site that describes its storage: se1 is an XRootD server throttled to 20 MB/s"
  gate_set "
    StorageName=se1 Default=yes Slots=$SE1_SLOTS Pace=0.5 Monitor=xrootd Url=root://localhost:1094 OptimalStreams=8
    StorageName=se2 Slots=8 Pace=1 Shares=vo1:75,vo2:25 $(load_source se2)
    ResourceName=metadata Tag=MetadataWeight Slots=4 Pace=1 $(load_source metadata)"
  ctld_reconfigure
  xrootd_start 20m
  load_set se2 0
  load_set metadata 0
  monitor_ensure
  wait_until state_is se1 underused 2>/dev/null
  show_configuration
}

# Prints the verdicts that the parts recorded, and succeeds if all are good.
summarise() {
  if $json; then
    jq -s '{ok: all(.ok), checks: .}' "$verdicts" >&5
  elif [[ -s $verdicts ]]; then
    heading "Summary, from what Slurm and the servers recorded"
    jq -r '(if .ok then "  ok      " else "  FAILED  " end) + .part + ": " + .text' "$verdicts"
  fi
  jq -se 'all(.ok)' "$verdicts" >/dev/null
}

# The user's own jobs are measured, and se1 has a file for them to read.
prepare_shell() {
  start_site
  head -c 20M /dev/urandom >"$CLUSTER_DIR/data/sample"
  sed -i '/^ *StorageName=se1 /s/$/ Hosts=localhost:1094/' "$CLUSTER_DIR/iogate.conf"
  start_job_service
}

open_shell() {
  cat <<END

The cluster stays up until you leave this shell. Try:
  sbatch --comment='IOWeight=0.8; StorageElement="se2"' --wrap 'sleep 60'
  load_set se2 1.5        # or 0.2: se2's load is whatever you say
  squeue -o '%.6i %.9T %r'
  iogate status
  as_user user3 sbatch -a 1-40 -o /dev/null --wrap 'xrdcp -fs root://localhost:1094//sample /dev/null'
  iogate top --by user
END
  printf 'source %q\nPS1="iogate-demo# " HISTFILE=\n' "$here/cluster.sh" >"$CLUSTER_DIR/shell.rc"
  BASH_ENV=$CLUSTER_DIR/shell.rc env --default-signal bash --rcfile "$CLUSTER_DIR/shell.rc" || true
}

run_parts() {
  local status=0
  exec 5>&1
  if $json; then exec >&2; fi
  trap 'cluster_logs 10 >&2; echo "iogate: the demo could not go on" >&2; exit 1' EXIT
  start_cluster
  verdicts=$CLUSTER_DIR/verdicts
  : >"$verdicts"
  for part in "${parts[@]}"; do
    [[ $part == untagged ]] || start_site
    "part_${part//-/_}" </dev/null
    clear_queue
  done
  if $keep; then prepare_shell; fi
  trap - EXIT
  summarise || status=1
  if $keep; then unset SLURM_TIME_FORMAT && open_shell; fi
  return "$status"
}

if $inside; then
  run_parts
else
  check_needs
  run_isolated "$@"
fi
