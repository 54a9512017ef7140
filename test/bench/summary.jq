def key: .name + if .count then "-\(.count)" else "" end;
def among($name): [.contenders[] | select(.name == $name)];
def named($name): among($name) | min_by(.makespan);
def origin: if .modelled then "modelled storage" else "real XRootD" end;
def fixed($places): pow(10; $places) as $unit | (. * $unit | round) as $whole
  | "\($whole / $unit | floor).\($whole % $unit + $unit | tostring | .[1:])";

# Joins a scenario's plan with its results, which the input holds by file name.
def run($name; $seed; $plan):
  . as $results
  | $plan | {name: $name, seed: $seed, title, modelled, jobs, cores, ideal}
  | .contenders = [$plan.contenders[] | . + ($results["\($name).\($seed)/\(key)/result.json"] // empty)]
  | . as $run
  | .targets = [$plan.targets[] | . as {$ours, $peer}
      | [$run | named($ours), named($peer)] as [$own, $best] | select($own and $best)
      | [$run | among($peer)[].count] as $counts
      | .ratio = $own.makespan / $best.makespan
      | .first_ratio = $own.first_pass / $best.makespan
      | .at_edge = ($best.count != null and ([$counts | min, max] | index($best.count)) != null)];

def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
# The runs of each scenario, in the order in which they first appear.
def scenarios: .runs as $runs | [$runs[].name] as $names
  | [$names | unique | sort_by(. as $name | $names | index($name))[] as $name
     | [$runs[] | select(.name == $name)]];

def row: (.[0] + " " * 14 | .[:14]) + (.[1:] | map(" " * 14 + . | .[-14:]) | add);
def seconds: if . then "\(fixed(1)) s" else "-" end;
def percent: "\(. * 100 | round)%";

def spread: "\(median | fixed(3)) (\(min | fixed(3)) to \(max | fixed(3)))";

# The input is one target, as each run met it.
def verdict:
  .[0] as {$ours, $peer, $target} | (map(.ratio) | median) as $median
  | "\($ours) over \($peer): \(map(.ratio) | spread); first pass \(map(.first_ratio) | spread)"
    + if $target then "; target \($target): \(if $median <= $target then "met" else "MISSED" end)"
      else "" end,
    (map(select(.at_edge)) | length | select(. > 0)
     | "In \(.) of the runs the best count is at the edge of those tried, so another may be better.");

def details:
  . as $run
  | (["SEED \(.seed)", "MAKESPAN", "OF IDEAL", "OVERLOADED", "CPU USE", "LONGEST WAIT", "FIRST PASS",
      "PAUSED", "SIMULATED"] | row),
    (.contenders[]
     | [key, (.makespan | seconds), ($run.ideal / .makespan | percent), (.overloaded | seconds),
        (.cpu_use | percent), (.longest_wait, .first_pass, .paused, .simulated | seconds)] | row);

def table:
  scenarios[]
  | "", (.[0] | "\(.title) (\(origin)): \(.jobs) jobs on \(.cores) CPUs"),
    (.[] | details),
    ([.[].targets[]] | group_by([.ours, .peer])[] | verdict);
