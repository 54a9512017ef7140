load gate_helpers

# history MOST: two SEs' records. se1 peaks at 40 streams, two to a slot, and is driven up to MOST.
history() {
  jq -nc --argjson most "$1" '{format: "iogate-history", version: 1},
    (range(600) as $i | (4 + ($most - 4) * (1 + ($i / 15 | sin)) / 2) as $streams
     | {version: 1, time: (1.8e9 + 5 * $i), sweeps: 1, storage: [
        {name: "se1", load: ($streams / 50), streams: $streams, slots_used: ($streams / 2),
         throughput: (5e7 * ([$streams, 1600 / $streams] | min))}, {name: "se2"}]})' >history.jsonl
}

trace() {
  seq 200 | awk '{ print $1, 0, 0, 60, 1, -1, -1, 1, 600, -1, 1, $1 % 5, 1, -1, 1, 1, -1, -1 }' >trace.swf
}

# passes_check JSON: the suggested lines are valid as they stand.
passes_check() {
  jq -r '"ClusterName=c\nSlurmctldHost=elsewhere", .slurm_conf' <<<"$1" >slurm.conf
  jq -r .iogate_conf <<<"$1" >iogate.conf
  SLURM_CONF=$PWD/slurm.conf iogate check --offline
}

@test "a simulation becomes one page that loads nothing" {
  iogate simulate --scenario bench-steady --contenders stock,iogate --json >run.json
  run -0 iogate report --simulation - --json <run.json
  [[ $(jq '[.contenders[].makespan]' <<<"$output") == "$(jq '[.contenders[].makespan]' run.json)" ]]
  (($(grep -c '<svg' iogate-report.html) == 7))
  refute grep -Eq 'https?:|src=|url\(|<script|<link' iogate-report.html
  iogate report --simulation run.json -o - | cmp - iogate-report.html
}

@test "the report of a live cluster in observe mode counts what would have been held" {
  gate_start Slots=8 1.3 --sched iogate_mode=observe
  recorded() { [[ $(iogate report --json | jq ".storage[0] | $1") == true ]]; }
  wait_until recorded '.overloaded > 1'
  jobs_of 3 io 600 IOWeight=1
  job cpu 600 IOWeight=0
  wait_until recorded '.started == 3 and .would_hold == 3'
  grep -q 'Starts it would have held' iogate-report.html
}

@test "report names what is wrong with its input" {
  history 100
  echo '{"version": 1}' >other.json
  run -1 iogate report --simulation other.json
  [[ $output == *'iogate simulate --json'* ]]
  run -1 iogate report --history history.jsonl --storage se9
  [[ $output == *'it has se1, se2'* ]]
  run -1 iogate report --history history.jsonl -o missing/page.html
  [[ $output == *'cannot write missing/page.html'* ]]
  run -2 iogate report --history history.jsonl --hours 0
  refute test -e iogate-report.html
}

@test "tune finds the budget, predicts a gain, and its lines pass the check" {
  history 120
  trace
  run -1 iogate tune --history history.jsonl
  [[ $output == *'--storage: se1, se2'* ]]
  run -0 --separate-stderr iogate tune --history history.jsonl --storage SE1 --trace trace.swf \
    --io-users 1 --io-weight 1 --cores 50 --json
  jq -e '.conclusive and .slots > 18 and .slots < 22 and .prediction.throughput.ratio.low > 1.5' \
    <<<"$output"
  passes_check "$output"
}

@test "tune says so when the storage was never pushed to its peak" {
  history 35
  trace
  run -0 iogate tune --history history.jsonl --storage se1 --trace trace.swf
  [[ $output == *'cannot tell'*'never pushed past its peak'* && $output != *Predicted* ]]
  passes_check "$(iogate tune --history history.jsonl --storage se1 --json)"
}

@test "the benchmark's summary judges iogate by the median over the fastest licence count" {
  # shellcheck disable=SC2016
  run -0 jq -nr -L "$IOGATE_SOURCE/test/bench" 'include "summary";
    def result: {makespan: ., first_pass: 130, overloaded: 0, cpu_use: 0.5, longest_wait: 1};
    {runs: [([1, 101], [2, 120], [3, 106]) as [$seed, $own]
      | {"s.\($seed)/licences-8/result.json": (120 | result),
         "s.\($seed)/licences-9/result.json": (100 | result),
         "s.\($seed)/iogate/result.json": ($own | result)}
      | run("s"; $seed; {targets: [{ours: "iogate", peer: "licences", target: 1.05}], ideal: 90,
          contenders: [{name: "stock"}, {name: "iogate"}, {name: "licences", count: (8, 9)}]})]}
    | table'
  [[ $output == *'iogate over licences: 1.060 (1.010 to 1.200); first pass 1.300'*'1.05: MISSED'* ]]
  [[ $output == *'In 3 of the runs'*'at the edge'* && $output != *stock* ]]
}
