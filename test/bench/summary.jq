def key: .name + if .count then "-\(.count)" else "" end;
def among($name): [.contenders[] | select(.name == $name)];
def named($name): among($name) | min_by(.makespan);
def origin: if .modelled then "modelled storage" else "real XRootD" end;
def fixed($places): pow(10; $places) as $unit | (. * $unit | round) as $whole
  | "\($whole / $unit | floor).\($whole % $unit + $unit | tostring | .[1:])";

# Joins a scenario's plan with its results, which the input holds by file name.
def scenario($name; $plan):
  . as $results
  | $plan | {name: $name, title, modelled, jobs, cores, ideal}
  | .contenders = [$plan.contenders[] | . + ($results["\($name)/\(key)/result.json"] // empty)]
  | . as $run
  | .targets = [$plan.targets[] | . as {$ours, $peer}
      | [$run | named($ours), named($peer)] as [$own, $best] | select($own and $best)
      | .ratio = $own.makespan / $best.makespan];

def row: (.[0] + " " * 14 | .[:14]) + (.[1:] | map(" " * 14 + . | .[-14:]) | add);
def seconds: if . then "\(fixed(1)) s" else "-" end;
def percent: "\(. * 100 | round)%";

def verdict($run):
  .peer as $peer | ($run | named($peer)) as $best | [$run | among($peer)[].count] as $counts
  | "\(.ours) over \($best | key): \(.ratio | fixed(3))"
    + if .target then "; target \(.target): \(if .ratio <= .target then "met" else "MISSED" end)"
      else "" end,
    if $best.count and ($best.count == ($counts | min) or $best.count == ($counts | max))
    then "That count is at the edge of those tried, so another may be better." else empty end;

def table:
  .scenarios[] | . as $run
  | "", "\(.title) (\(origin)): \(.jobs) jobs on \(.cores) CPUs, ideally \(.ideal | seconds)",
    (["CONTENDER", "MAKESPAN", "OF IDEAL", "OVERLOADED", "CPU USE", "LONGEST WAIT", "FIRST PASS",
      "PAUSED", "SIMULATED"] | row),
    (.contenders[]
     | [key, (.makespan | seconds), ($run.ideal / .makespan | percent), (.overloaded | seconds),
        (.cpu_use | percent), (.longest_wait, .first_pass, .paused, .simulated | seconds)] | row),
    (.targets[] | verdict($run));
