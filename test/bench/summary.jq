def key: .name + if .licences then "-\(.licences)" else "" end;
# "licences" stands for every run with licences, and "plain" for those without an epilog.
def among($name): [.contenders[] | select(.name == $name or ($name == "licences" and .licences))];
def named($name): among($name) | min_by(.makespan);
def over($peer):
  if named("iogate") and named($peer) then named("iogate").makespan / named($peer).makespan else null end;
def origin: if .modelled then "modelled storage" else "real XRootD" end;
def fixed($places): pow(10; $places) as $unit | (. * $unit | round) as $whole
  | "\($whole / $unit | floor).\($whole % $unit + $unit | tostring | .[1:])";

# Joins a scenario's plan with its results, which the input holds by file name.
def scenario($name; $plan):
  . as $results
  | $plan | {name: $name, title, modelled, target, jobs, cores, ideal}
  | .contenders = [$plan.contenders[] | . + ($results["\($name)/\(key)/result.json"] // empty)]
  | .ratio = over("licences") | .ratio_plain = over("plain");

def row: (.[0] + " " * 14 | .[:14]) + (.[1:] | map(" " * 14 + . | .[-14:]) | add);
def seconds: "\(fixed(1)) s";
def percent: "\(. * 100 | round)%";

def verdict($peer; $note):
  over($peer) as $ratio | select($ratio)
  | named($peer).licences as $best
  | [among($peer)[].licences] as $counts
  | "iogate over the best licence count (\($best))\($note): \($ratio | fixed(2))"
    + if .target then "; target \(.target): \(if $ratio <= .target then "met" else "MISSED" end)"
      else "" end,
    if $best == ($counts | min) or $best == ($counts | max)
    then "That count is at the edge of those tried, so another may be better." else empty end;

def table:
  .scenarios[] | .ideal as $ideal
  | "", "\(.title) (\(origin)): \(.jobs) jobs on \(.cores) CPUs, ideally \($ideal | seconds)",
    (["CONTENDER", "MAKESPAN", "OF IDEAL", "OVERLOADED", "CPU USE", "LONGEST WAIT", "SIMULATED",
      "SIM / REAL"] | row),
    (.contenders[]
     | [key, (.makespan | seconds), ($ideal / .makespan | percent), (.overloaded | seconds),
        (.cpu_use | percent), (.longest_wait | seconds), (.simulated | seconds),
        (.simulated / .makespan | fixed(2))] | row),
    verdict("licences"; ""), verdict("plain"; " without an epilog");
