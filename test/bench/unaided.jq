# From the runs of test/bench/unaided to its tables. Makespans have their median and range over the
# seeds, and the bystander's times those of all seeds together.

def spread: map(values) | sort | map(. * 100 | round / 100) |
  if length == 0 then "-" else "\(.[(length - 1) / 2 | floor]) (\(.[0]) to \(.[-1]))" end;
def fastest($name): map(select(.contender | startswith($name)).first) | min;
def over($peer): if . and $peer then . / $peer else null end;
def percentile($part): sort | .[(length - 1) * $part | round];
def felt($phase; $verb): [.[].felt[] | select(.[0] == $phase and .[1] == $verb)] |
  (map(select(.[3])) | if length == 0 then "" else " (\(length) failed)" end) as $failures |
  if length == 0 then "-" else [map(.[2]) | percentile(0.5, 0.95) | round] | join(", ") + $failures end;

(["workload", "with", "stock s", "licences s", "first s", "second s", "first/stock", "second/stock", "second/licences"],
 (group_by(.workload)[] | ("iogate", "brake") as $ours | select(any(.contender == $ours)) |
  [.[0].workload, $ours] + (
    group_by(.seed) | map(
      fastest("stock") as $stock | fastest("licences") as $licences |
      (map(select(.contender == $ours))[0] // {}) |
      [$stock, $licences, .first, .second,
       (.first | over($stock)), (.second | over($stock)), (.second | over($licences))]) |
    transpose | map(spread))),
 [],
 ["workload", "with", "run", "ls -l ms: median, p95", "read ms: median, p95", "incidents blamed on"],
 (map(select(.felt != [])) | group_by(.workload)[] |
  [.[0].workload, "-", "idle", felt("idle"; "list", "get")],
  (group_by(.contender)[] | ("first", "second") as $run | select(.[0][$run]) |
   [.[0].workload, .[0].contender, $run, felt($run; "list", "get"), ([.[].blamed[]?] | unique | join(" "))])))
| @tsv
