# shellcheck shell=bash
# For tests of the gate. Jobs made by these functions note their own start and end in "events", so
# that assertions rest on what really ran, and not on what iogate or Slurm say.

# shellcheck source=test/system/helpers.bash
source "$IOGATE_SOURCE/test/system/helpers.bash"

# test/sanitize loads a sanitizer's runtime into slurmctld this way.
read -ra CLUSTER_CTLD_ENV <<<"${IOGATE_CTLD_ENV-}"

# gate_start SE1_KEYS LOAD [CLUSTER_OPTION...]: a cluster with the default SE se1 and its monitor.
gate_start() {
  gate_create "$1" "${@:3}"
  gate_boot "$2"
}

# The two halves of gate_start, for a test that has more to set up in between.
gate_create() { cluster_create --iogate "StorageName=se1 Default=yes $(load_source se1) $1" "${@:2}"; }

gate_boot() {
  cluster_boot
  load_set se1 "$1"
  monitor_start
  wait_until se_is se1 ".load == $1"
  install -m 666 /dev/null events
  mkfifo -m 666 never
  cat >payload <<'END'
#!/bin/bash
# payload LABEL SECONDS COST: runs for that long and while the file "pause" is there, or until the
# file end.LABEL is.
note() { echo "$EPOCHREALTIME $1 $label $cost ${SLURMD_NODENAME:--} ${IOGATE_SE:--}" >>events; }
label=$1 cost=${3:-1}
trap 'note end; exit' TERM
note start
end=$((${EPOCHREALTIME/./} + $2 * 1000000))
while { ((${EPOCHREALTIME/./} < end)) || [[ -e pause ]]; } && [[ ! -e end.$label ]]; do
  read -rt 0.2 <>never
done
note end
END
  chmod 755 payload
}

# job LABEL SECONDS COMMENT [SBATCH_OPTION...]: submits one and prints its id. $COST is what it
# counts for in "peak", and $AS the user.
job() {
  local memory=(--mem=10)
  [[ ${*:4} != *--mem* ]] || memory=()
  ${AS:+as_user "$AS"} sbatch --parsable --output=/dev/null --job-name="$1" "${memory[@]}" \
    ${3:+--comment="$3"} "${@:4}" payload "$1" "$2" "${COST:-1}"
}

# jobs_of N LABEL SECONDS COMMENT [SBATCH_OPTION...]: submits N separate jobs, labelled LABEL1 to LABELN.
jobs_of() {
  local number
  for ((number = 1; number <= $1; number++)); do job "$2$number" "${@:3}" >/dev/null; done
}

finish() { for label; do touch "end.$label"; done; }

# The functions below take an awk pattern for whole labels, such as 'io.*'.
events_of() { sort -n events | awk -v labels="^($1)\$" '$3 ~ labels'; }
start_times() { events_of "$1" | awk '$2 == "start" { print $1 }'; }
start_order() { events_of "$1" | awk '$2 == "start" { print $3 }' | xargs; }
started() { (($(start_times "$2" | wc -l) == $1)); }
ended() { (($(events_of "$2" | grep -c ' end ') == $1)); }

# peak LABELS [NODE]: the highest summed cost that ran at one time.
peak() {
  events_of "$1" | awk -v node="${2-}" 'node == "" || $5 == node {
    now += $2 == "start" ? $4 : -$4; if (now > most) most = now } END { print most + 0 }'
}

# is EXPRESSION: a comparison of decimal numbers, which is printed if it is false.
is() { awk "BEGIN { exit !($*) }" || { echo "false: $*" >&2 && return 1; }; }

# se_is NAME JQ_CONDITION
se_is() {
  iogate status --json 2>/dev/null |
    jq -e --arg name "$1" "(.storage + .resources)[] | select(.name == \$name) | $2" >/dev/null
}

held_number() { (($(squeue -h -r -t PD -o %r | grep -c '^iogate') == $1)); }

# steps_aside before|after BLOCK UNBLOCK [SBATCH_OPTION...]: on an SE of 8 slots with one in use, a
# job of 8 is first in line. The command BLOCK, run before it is submitted or after it is held, keeps
# Slurm from starting it. It must then hold up nobody, and be first again after UNBLOCK.
steps_aside() {
  local when=$1 block=$2 unblock=$3 late=0
  job holder 600 IOWeight=1 -t 5
  wait_until started 1 holder
  [[ $when == after ]] || "$block"
  COST=8 job wide 600 IOWeight=1 -n8 -t 60 "${@:4}"
  jobs_of 3 small 600 IOWeight=1 -t 5 --nice=10
  if [[ $when == after ]]; then
    wait_until reason_matches "$(squeue -h -n small3 -o %i)" '^iogate'
    stays 1 started 0 'wide|small.'
    "$block"
  fi
  wait_until started 3 'small.'
  finish small{1..3}
  wait_until jobs_number 0 -n small1,small2,small3

  "$unblock"
  wait_until _newcomer_waits
  finish holder
  wait_until started 1 wide
  started 0 "late$late"
  [[ $(peak 'holder|wide|small.|late.*') == 8 ]]
}

_newcomer_waits() {
  local id
  id=$(job "late$((++late))" 0 IOWeight=1 -t 5 --nice=10)
  wait_until _held_or_gone "$id" && stays 2 reason_matches "$id" '^iogate' 2>/dev/null
}

_held_or_gone() { reason_matches "$1" '^iogate' || job_is "$1" COMPLETED; }
