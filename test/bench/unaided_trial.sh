# shellcheck shell=bash
# One contender's run of one workload of test/bench/unaided, in a private cluster.
# shellcheck disable=SC2034,SC2154

is_ours() { [[ $contender == iogate || $contender == brake ]]; }

start() {
  # As in test/bench/contend, every Slurm schedules without delay, and the peers' after each job.
  local options=(--setup stock --nodes 2 --cpus $((cpus / 2)) --conf SlurmdDebug=error --conf MessageTimeout=60)
  local sched=batch_sched_delay=0,sched_interval=1 setup=(--apply --enforce --state-dir "$CLUSTER_DIR/state")
  is_ours || options+=(--conf Epilog=/bin/true)
  if [[ $contender == licences-* ]]; then
    options+=(--conf "Licenses=io:${contender#*-}") sched+=,default_queue_depth=20000
  fi
  cluster_create "${options[@]}" --sched "$sched"
  list='' get=''
  "serve_$server"
  if is_ours; then
    echo "${storage:+StorageName=scratch $storage}" >"$CLUSTER_DIR/iogate.conf"
    if [[ $contender == brake ]]; then setup+=(--brake) && cluster_use_cgroups; fi
    iogate setup "${setup[@]}" >"$CLUSTER_DIR/log/setup.log" 2>&1
  fi
  cluster_boot
  # shellcheck disable=SC2119
  if is_ours; then monitor_start && await_port monitor 'sport = :7700'; fi
}

# Someone outside Slurm lists a folder and reads a file once a second, and does not wait for the last
# answer first. Each line of "felt" has the phase, the verb, its start, its end and its status.
start_bystander() {
  echo idle >phase
  install -m 666 /dev/null felt
  [[ $get ]] || return 0
  cat >bystander <<END
#!/bin/bash
list() { ${list:-:}; }
get() { $get; }
timed() { BASH_ARGV0=\$2 began=\$EPOCHREALTIME; \$1 >/dev/null; echo "\$phase \$1 \$began \$EPOCHREALTIME \$?" >>felt; }
for ((folder = 1; folder <= 600; folder++)); do
  phase=\$(<phase)
  { ${list:+timed list $at/bystander/\$folder;} timed get $at/bystander/\$folder/1; } &
  sleep \$((500 + RANDOM % 1000))e-3
done
END
  daemon_start bystander setpriv --reuid user2 --regid vo2 --clear-groups bash bystander
  sleep 20
}

# run_jobs PHASE FIRST_TASK: prints the makespan.
run_jobs() {
  local began=$EPOCHREALTIME
  local request=(-Q -a "$2-$(($2 + tasks - 1))" -t 60 --mem=10 -o "$CLUSTER_DIR/log/jobs.log")
  [[ $contender != licences-* ]] || request+=(--licenses=io:1)
  install -m 666 /dev/null ends
  install -m 666 /dev/null "$CLUSTER_DIR/log/jobs.log"
  echo "$1" >phase
  as_user user1 sbatch "${request[@]}" --open-mode=append job
  while [[ $(squeue -h) ]]; do sleep 3; done
  (($(wc -l <ends) == tasks)) || { echo "$workload, $contender: jobs have failed" >&2 && return 1; }
  jq -s "max - $began" ends
}

keep_logs() {
  local folder=$results/$workload.$seed.$contender
  mkdir -p "$folder"
  cp "$CLUSTER_DIR"/log/* felt "$folder"
  if is_ours; then cp "$CLUSTER_DIR/state/history.jsonl" "$folder"; fi
  # The virtual machine's disk is not kept.
  if is_ours && [[ $at == /scratch ]]; then cat "$folder/monitor.log" >&2; fi
}

# Prints one line of JSON.
run_trial() {
  start
  trap keep_logs EXIT
  write_job
  start_bystander
  first=$(run_jobs first 1) second=null blamed=null
  if is_ours; then
    second=$(run_jobs second $((tasks + 1)))
    blamed=$(iogate report --json | jq -c '[.incidents[].users[0].name]')
  fi
  jq -Rnc --arg workload "$workload" --arg contender "$contender" \
    "{\$workload, seed: $seed, \$contender, first: $first, second: $second, blamed: $blamed,
      felt: [inputs | split(\" \") | [.[0], .[1], ((.[3] | tonumber) - (.[2] | tonumber)) * 1000,
        .[4] != \"0\"]]}" felt
}
