# shellcheck shell=bash
# Start a bats file with "load helpers" and run it with test/system/run, which gives it namespaces
# of its own (so any port is free) and the installed iogate on PATH.
#
#   # setups: bb select          among the first five lines: run the file once per set-up
#   load helpers
#   @test "an overloaded SE holds a job" {
#     cluster_start --sched iogate_high=1.0 \
#       --iogate "StorageName=se1 Default=yes Slots=8 $(load_source se1)"
#     load_set se1 1.3
#     monitor_start
#     job=$(submit --comment=IOWeight=1 --wrap 'sleep 600')
#     wait_until reason_matches "$job" '^iogate'
#     refute job_is "$job" RUNNING
#   }
#
# The cluster's functions are listed at the top of src/demo/cluster.sh; a test that needs no Slurm
# can still use daemon_start, xrootd_start, wait_until and as_user. Each test starts in an empty
# folder that all users can write. $IOGATE_SOURCE is the checkout and $CLUSTER_SETUP the set-up.
# A file that defines its own setup or teardown calls common_setup or common_teardown from it.

bats_require_minimum_version 1.5.0
# shellcheck source=src/demo/cluster.sh
source "$IOGATE_SOURCE/src/demo/cluster.sh"

common_setup() {
  chmod a+rx "$BATS_RUN_TMPDIR"
  cluster_folders
}

common_teardown() {
  if [[ -z ${BATS_TEST_COMPLETED-} && -z ${BATS_TEST_SKIPPED-} ]]; then
    if daemon_alive slurmctld; then timeout 5 squeue -o '%i %T %N %k %r' | head -n 25 || true; fi
    cluster_logs 25
  fi
  cluster_stop
}

setup() { common_setup; }
teardown() { common_teardown; }

# jq 1.6 exits with 0 under -e when it has no input, so a check of a failed command would pass.
jq() {
  local jq_output jq_status=0
  jq_output=$(command jq "$@") || jq_status=$?
  [[ -z $jq_output ]] || echo "$jq_output"
  [[ $jq_output || $1 != -*e ]] || return 1
  return "$jq_status"
}

# bats ignores a failing "! COMMAND".
refute() {
  "$@" || return 0
  echo "should have failed: $*" >&2
  return 1
}

# stays SECONDS COMMAND...: COMMAND succeeds throughout that time.
stays() {
  local stays_end=$((${EPOCHREALTIME//[!0-9]/} + $1 * 1000000))
  shift
  while "$@"; do
    ((${EPOCHREALTIME//[!0-9]/} < stays_end)) || return 0
    sleep 0.25
  done
  echo "stopped being true: $*" >&2
  return 1
}

# submit SBATCH_ARGUMENT...: prints the job's id.
submit() { sbatch --parsable --output=/dev/null "$@"; }

# job_field JOB FIELD: a field of "squeue --Format", such as State, Reason or NodeList.
job_field() { squeue -h -t all -j "$1" -O "$2:0"; }
job_is() { [[ $(job_field "$1" State) == "$2" ]]; }
reason_matches() { [[ $(squeue -h -j "$1" -o %r) =~ $2 ]]; }
# explained JOB JQ_CONDITION
explained() { iogate explain --json "$1" | jq -e "$2" >/dev/null; }
# As reason_matches, for the reason with its live figures.
figures_match() { [[ $(iogate explain --json "$1" | jq -r .reason) =~ $2 ]]; }

# count_jobs SQUEUE_ARGUMENT...: array tasks count one each.
count_jobs() { squeue -h -r -o %i "$@" | wc -l; }
# jobs_number N SQUEUE_ARGUMENT...
jobs_number() { (($(count_jobs "${@:2}") == $1)); }

# ctld_crash: kills slurmctld once it has saved its jobs. Slurm forgets what it has not saved.
ctld_crash() {
  touch "$CLUSTER_DIR/mark"
  scancel "$(submit --hold --wrap true)"
  wait_until test "$CLUSTER_DIR/save/job_state" -nt "$CLUSTER_DIR/mark"
  ctld_kill
}

# install_copy PREFIX: from here on the test uses a copy of that installation, which it may change.
# Call it before cluster_start. A later call replaces the copy, as an upgrade would.
install_copy() {
  CLUSTER_PREFIX=$CLUSTER_DIR/installed
  rm -rf "$CLUSTER_PREFIX"
  cp -a "$1/." "$CLUSTER_PREFIX"
  PATH=$CLUSTER_PREFIX/bin:$PATH
}

# logged DAEMON PATTERN
logged() { grep -Eq -- "$2" "$CLUSTER_DIR/log/$1.log"; }

# program NAME: prints the path of one of the tests' programs. Unless it is in the folder $PROGRAMS,
# it is compiled, once for a file of tests.
program() {
  local folder=${PROGRAMS:-$BATS_FILE_TMPDIR}
  [[ -x $folder/$1 ]] || "$IOGATE_SOURCE/test/system/programs" "$folder" "$1"
  echo "$folder/$1"
}

# audited JQ_CONDITION [ARGUMENT...]
audited() { iogate audit --json "${@:2}" | jq -e "$1" >/dev/null; }
