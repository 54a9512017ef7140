# shellcheck shell=bash
# What "iogate selftest" runs: selftest.sh PREFIX text|json
# It checks each thing that the gate assumes of Slurm's internals, with the Slurm on PATH.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
# shellcheck source=cluster.sh
source "$here/cluster.sh"
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
prefix=$(realpath "$1") format=$2

submit() { sbatch --parsable --output=/dev/null --mem=10 "$@" --wrap 'sleep 600'; }
field() { squeue -h -t all -j "$1" -O "$2:0"; }
is_running() { [[ $(field "$1" State) == RUNNING ]]; }
held_are() { (($(squeue -h -r -t PD -o %r | grep -c '^iogate: se1 load') == $1)); }
is_overloaded() { iogate status 2>/dev/null | grep overloaded >/dev/null; }
standing() { scontrol show job "$first" | grep -Eo '(Priority|EligibleTime|AccrueTime)=[^ ]*'; }

tagged_jobs_are_held() {
  first=$(submit --comment=IOWeight=1) && second=$(submit --comment=IOWeight=1) &&
    submit --comment=IOWeight=1 --array=1-200 >/dev/null && wait_until -t 30 held_are 202
}

held_jobs_stay_out_of_the_scheduling_queue() {
  wait_until -t 30 is_running "$(submit)" &&
    [[ $(sdiag | awk '/Last queue length/ { print $NF; exit }') == [01] ]]
}

an_update_does_not_pass_the_gate() {
  scontrol update JobId="$second" TimeLimit=20 && wait_until -t 30 is_running "$(submit)" &&
    wait_until -t 30 held_are 202
}

a_hold_sticks() { scontrol hold "$second" && wait_until -t 30 held_are 201; }

a_restart_keeps_priority_and_age() {
  before=$(standing) && ctld_restart && wait_until -t 30 held_are 201 && [[ $(standing) == "$before" ]]
}

jobs_start_within_the_budget_when_the_load_falls() {
  load_set se1 0.7 && wait_until -t 30 is_running "$first" && ctld_restart && sleep 4 &&
    (($(squeue -h -t R -o %k | grep -c IOWeight) == 1))
}

release_all_frees_jobs_after_removal() {
  ctld_stop && cluster_use stock && ctld_start && iogate release-all >/dev/null &&
    (($(squeue -h -o %r | grep -c '^iogate') == 0)) && [[ $(field "$second" Reason) == JobHeldAdmin ]]
}

# Prints "ok NAME" for each check, up to the first that fails.
run_checks() {
  local check
  cluster_start --setup "$1" --nodes 1 --iogate "StorageName=se1 Slots=1 $(load_source se1)"
  load_set se1 1.5
  # shellcheck disable=SC2119
  monitor_start
  wait_until -t 30 is_overloaded || true
  for check in tagged_jobs_are_held held_jobs_stay_out_of_the_scheduling_queue \
    an_update_does_not_pass_the_gate a_hold_sticks a_restart_keeps_priority_and_age \
    jobs_start_within_the_budget_when_the_load_falls release_all_frees_jobs_after_removal; do
    if ! "$check" >&2; then
      echo "FAILED $1: ${check//_/ }"
      cluster_logs 10 >&2
      return 1
    fi
    echo "ok $1: ${check//_/ }"
  done
}

if (($# == 3)); then
  run_checks "$3"
  exit
fi
for program in slurmctld slurmd sbatch munged ip ss unshare setpriv; do
  command -v "$program" >/dev/null || { echo "iogate: the self-test needs $program" >&2; exit 1; }
done
((EUID == 0)) || { echo 'iogate: the self-test needs root for its private network' >&2; exit 1; }

report() {
  if [[ $format == text ]]; then cat; return; fi
  awk '{ ok = $1 == "ok" ? "true" : "false"; if ($1 != "ok") failed = 1; sub(/^[^ ]* /, "")
    checks = checks (NR > 1 ? ", " : "") "{\"ok\": " ok ", \"name\": \"" $0 "\"}" }
    END { print "{\"ok\": " (failed || !NR ? "false" : "true") ", \"checks\": [" checks "]}" }'
}

for setup in bb select; do
  cluster_isolate "$prefix" bash "${here/#"$prefix"/$CLUSTER_ROOT/prefix}/selftest.sh" \
    "$CLUSTER_ROOT/prefix" "$format" "$setup" || { echo "FAILED $setup: stopped"; exit 1; }
done | report
