# shellcheck shell=bash disable=SC2154
# The parts of the demo. Each submits real jobs and then judges what Slurm recorded about them, so
# a wait that runs out is no error in itself: the verdict that follows it fails.

SE1_SLOTS=4
export SLURM_TIME_FORMAT=%s

heading() { printf '\n== %s\n' "$*"; }
note() { printf -- '-- %s\n' "$*"; }
await() { wait_until -t 30 "$@" 2>/dev/null || true; }

# verdict ARITHMETIC TEXT...
verdict() {
  local ok=false
  if (($1)); then ok=true; fi
  jq -nc --arg part "$part" --argjson ok "$ok" --arg text "${*:2}" '{$part, $ok, $text}' \
    >>"$verdicts"
}

# job USER NAME COMMENT COMMAND [SBATCH_OPTION...]
job() { as_user "$1" sbatch -Q -o /dev/null -J "$2" --comment="$3" --wrap="$4" "${@:5}"; }

# waiting_jobs USER NAME COUNT TAGS: jobs that name a file each and run until they are cancelled.
waiting_jobs() {
  local n
  for ((n = 1; n <= $3; n++)); do job "$1" "$2" "$4; InputData=\"/$2/$n\"" 'sleep 600'; done
}

# reading_job NAME WEIGHT FILE SIZE [SBATCH_OPTION...]
reading_job() {
  truncate -s "$4" "$CLUSTER_DIR/data/$3"
  job user1 "$1" "IOWeight=$2; InputData=\"/$3\"" \
    "xrdcp -s -f root://localhost//$3 /dev/null" "${@:5}"
}

# count NAMES STATES [SQUEUE_OPTION...]
count() { squeue -h -r -n "$1" -t "$2" -o %i "${@:3}" | wc -l; }
at_least() { (($(count "$2" "$3") >= $1)); }
finished() { ! at_least 1 "$1" PD,R; }
start_times() { squeue -h -r -n "$1" -t R,CG,CD,F -o %S | sort -n; }
starts_between() { start_times "$1" | awk -v a="$2" -v b="$3" '$1 > a && $1 < b' | wc -l; }
has_reason() { [[ $(squeue -h -n "$1" -t PD -o %r) == *iogate* ]]; }

show_reason() {
  [[ $mode == enforce ]] || return 0
  await has_reason "$1"
  note "squeue says: $(squeue -h -n "$1" -t PD -o 'job %i %T, %r' | sed -n '/iogate/{p;q}')"
}

most_at_once() {
  squeue -h -n "$1" -t CD,F -o '%S %e' | awk '{ print $1, 1; print $2, -1 }' | sort -k1,1n -k2,2n |
    awk '{ now += $2; if (now > most) most = now } END { print most + 0 }'
}

# resource NAME JQ_FILTER
resource() {
  iogate status --json | jq -r --arg name "$1" "first((.storage + .resources)[] | select(.name == \$name)) | $2"
}
state_is() { [[ $(resource "$1" .state) == "$2" ]]; }

tune() {
  cluster_set "SchedulerParameters=iogate_mode=$mode${1:+,$1}"
  ctld_reconfigure
}

# shellcheck disable=SC2119
monitor_ensure() { daemon_alive monitor || monitor_start; }

show_configuration() {
  note "iogate.conf:"
  sed "s|$CLUSTER_DIR|...|; s/^/  /" "$CLUSTER_DIR/iogate.conf"
}

# start_measuring STORAGE_LINE: turns on the job service, and has the nodes measure their jobs. That
# is the only SE until stop_measuring.
start_measuring() {
  cp "$CLUSTER_DIR/iogate.conf" "$CLUSTER_DIR/iogate.conf.before"
  sed -i -E '/^(Storage|Resource)Name=/d' "$CLUSTER_DIR/iogate.conf"
  gate_set "$1"
  start_job_service
}

start_job_service() {
  gate_set JobService=127.0.0.1:7700
  echo "optional $(cluster_plugins)/spank_iogate.so service=127.0.0.1:7700" >"$CLUSTER_DIR/plugstack.conf"
  ctld_reconfigure
  monitor_ensure
  await_port monitor 'sport = :7700'
}

stop_measuring() {
  rm "$CLUSTER_DIR/plugstack.conf"
  mv "$CLUSTER_DIR/iogate.conf.before" "$CLUSTER_DIR/iogate.conf"
  ctld_reconfigure
}

queue_is_empty() { [[ -z $(squeue -h -o %i) ]]; }
clear_queue() {
  scancel --partition=main --state=PENDING
  scancel --partition=main
  wait_until queue_is_empty
}

# A line of the live table every two seconds, for the jobs named $io_name and $cpu_name.
gate_row() {
  ((SECONDS >= next_row)) || return 0
  next_row=$((SECONDS + 2))
  local load state jobs
  read -r load state < <(resource se1 '"\(.load // 0) \(.state)"')
  jobs=$(squeue -h -r -t all -o '%j %t')
  LC_ALL=C printf '%5ds %6.2f  %-11s' $((SECONDS - began)) "$load" "$state"
  awk -v io="$io_name" -v cpu="$cpu_name" '{ n[$1, $2]++ } END { printf "%8d %8d %8d %10d\n",
    n[io, "R"], n[io, "PD"], n[io, "CD"], n[cpu, "R"] + n[cpu, "CG"] + n[cpu, "CD"] }' <<<"$jobs"
}
gate_shows() { gate_row && "$@"; }

part_gate() {
  local first=24 total=44 cpu_jobs=8 began=$SECONDS next_row=0 n closed lifted held
  local io_name=io cpu_name=cpu
  heading "The gate: IO-bound jobs wait while the storage is overloaded, and CPU-bound ones run"
  note "$first jobs tagged IOWeight=1 each copy a file from se1; eight open files are load 1.00"
  for ((n = 1; n <= first; n++)); do reading_job io 1 "file$n" 12M; done
  echo '  time   load  state        IO runs IO waits  IO done CPU starts'
  await gate_shows at_least 12 io CD

  note "twelve readers from outside the cluster arrive"
  truncate -s 100G "$CLUSTER_DIR/data/big"
  daemon_start outside bash -c \
    'for n in {1..12}; do xrdcp -s -f root://localhost//big /dev/null & done; wait'
  await gate_shows state_is se1 overloaded
  closed=$EPOCHSECONDS
  note "$((total - first)) more IO-bound jobs queue, and CPU-bound ones behind them"
  for ((n = first + 1; n <= total; n++)); do reading_job io 1 "file$n" 12M; done
  for ((n = 1; n <= cpu_jobs; n++)); do
    job user2 cpu IOWeight=0 'head -c 20M /dev/zero | sha256sum; sleep 2'
    sleep 1.5
    gate_row
  done
  await gate_shows finished cpu
  show_reason io
  held=$(count io PD) lifted=$EPOCHSECONDS

  note "the outside readers leave"
  daemon_stop outside KILL
  wait_until -t 120 gate_shows finished io 2>/dev/null || true
  next_row=0
  gate_row
  gate_verdicts
}

gate_verdicts() {
  local io cpu most completed
  io=$(starts_between io "$closed" "$lifted") cpu=$(starts_between cpu $((closed - 1)) "$lifted")
  most=$(most_at_once io) completed=$(count io CD)
  verdict "io == 0 && held > 0" \
    "in $((lifted - closed)) s of overload $io IO-bound jobs started and $held waited"
  verdict "cpu == cpu_jobs" "in that time $cpu of $cpu_jobs CPU-bound jobs started"
  verdict "completed == total && most <= SE1_SLOTS" \
    "$completed of $total IO-bound jobs copied their file, at most $most at once (budget $SE1_SLOTS)"
}

part_same_file() {
  local limit=2 window=4 n hot span between
  heading "Same file: $limit starts per file every $window s, with other jobs in the gaps"
  tune "iogate_same_file=$limit,iogate_same_file_window=$window"
  note "six jobs want /hot, and four later ones want other files"
  for n in {1..6}; do reading_job hot 0.2 hot 1M --hold; done
  for n in {1..4}; do reading_job other 0.2 "other$n" 1M --hold; done
  scontrol release "$(squeue -h -n hot,other -S i -o %i | paste -sd ,)"
  await at_least "$limit" hot R,CG,CD
  show_reason hot
  await finished hot,other
  mapfile -t hot < <(start_times hot)
  squeue -h -n hot,other -t CD -S S,i -o '%S %j' |
    awk 'NR == 1 { first = $1 } { printf "  +%2d s  %s\n", $1 - first, $2 }'
  # The shortest time that holds one start too many. Slurm records whole seconds.
  span=$(start_times hot | awk -v k="$limit" '{ t[NR] = $1 }
    NR > k && (least == "" || $1 - t[NR - k] < least) { least = $1 - t[NR - k] } END { print least + 0 }')
  between=$(starts_between other 0 "${hot[5]:-0}")
  verdict "${#hot[@]} == 6 && span >= window - 1" \
    "${#hot[@]} jobs for one file started; any $((limit + 1)) were spread over at least $span s"
  verdict "between == 4" "$between of 4 later jobs for other files started in the gaps"
  tune ''
}

is_boosted() { (($(sprio -h -o %S | awk '$1 > 0' | wc -l) >= $1)); }

part_boost() {
  local io
  heading "Prefer IO: while se2 is underused, freed CPUs go to its jobs first"
  note "the cluster is full; four CPU-bound jobs queue, and then four IO-bound ones"
  job user1 filler '' 'sleep 600' --ntasks=12
  job user1 leaver '' 'sleep 600' --ntasks=4
  await at_least 2 filler,leaver R
  waiting_jobs user1 early-cpu 4 IOWeight=0
  waiting_jobs user1 late-io 4 'IOWeight=1; StorageElement="se2"'
  await is_boosted 4
  note "sprio shows the boost, on the last four"
  sprio -o '%.8i %.10Y %.10S'
  note "four CPUs come free"
  scancel --name=leaver
  await at_least 4 early-cpu,late-io R
  io=$(count late-io R)
  verdict "io == 4" "$io of 4 freed CPUs went to IO-bound jobs that were submitted last"
}

part_nodes() {
  local node io cpu
  heading "Node slots: two IO-bound jobs per node, and CPU-bound jobs fill the rest"
  tune iogate_node_slots=2
  note "six IO-bound jobs queue, and then twelve CPU-bound ones"
  waiting_jobs user1 node-io 6 'IOWeight=1; StorageElement="se2"'
  job user1 node-cpu IOWeight=0 'sleep 600' --array=1-12
  await at_least 16 node-io,node-cpu R
  show_reason node-io
  for node in n1 n2; do
    io=$(count node-io R -w "$node") cpu=$(count node-cpu R -w "$node")
    note "$node runs $io IO-bound and $cpu CPU-bound jobs"
    verdict "io == 2 && cpu == 6" "$node ran $io IO-bound jobs (limit 2) and $cpu CPU-bound ones"
  done
  clear_queue
  tune ''
}

part_shares() {
  local vo1 vo2
  heading "Shares: vo1 has 75% of se2's eight slots and vo2 25%"
  load_set se2 1.5
  await state_is se2 overloaded
  note "while se2 is overloaded vo2 queues eight jobs, and then vo1 does"
  waiting_jobs user2 vo2 8 'IOWeight=1; StorageElement="se2"'
  waiting_jobs user1 vo1 8 'IOWeight=1; StorageElement="se2"'
  show_reason vo1
  note "se2 recovers"
  load_set se2 0
  await at_least 8 vo1,vo2 R
  vo1=$(count vo1 R) vo2=$(count vo2 R)
  note "vo1 runs $vo1 jobs and vo2 $vo2"
  verdict "vo1 == 6 && vo2 == 2" "vo1 got $vo1 slots and vo2, which queued first, $vo2"
}

part_resource() {
  local plain before after
  heading "More tags: MetadataWeight weighs a resource that only iogate.conf knows"
  load_set metadata 1.5
  await state_is metadata overloaded
  note "the metadata server is overloaded; two jobs need it and se2, and two only se2"
  waiting_jobs user1 listing 2 'IOWeight=1; StorageElement="se2"; MetadataWeight=1'
  waiting_jobs user1 plain 2 'IOWeight=1; StorageElement="se2"'
  await at_least 2 plain R
  show_reason listing
  plain=$(count plain R) before=$(count listing R)
  note "it recovers"
  load_set metadata 0
  await at_least 2 listing R
  after=$(count listing R)
  verdict "plain == 2 && before == 0 && after == 2" \
    "during its overload $before of 2 jobs that need it ran, and $plain of 2 others; after it, $after"
}
