# From the makespans of test/bench/unaided to its table: the median and range of each over the seeds.

def spread: map(values) | sort | map(. * 100 | round / 100) |
  if length == 0 then "-" else "\(.[(length - 1) / 2 | floor]) (\(.[0]) to \(.[-1]))" end;
def fastest($name): map(select(.contender | startswith($name)).first) | min;
def over($peer): if . and $peer then . / $peer else null end;

["workload", "stock s", "licences s", "first s", "second s", "first/stock", "second/stock", "second/licences"],
(group_by(.workload)[] | [.[0].workload] + (
  group_by(.seed) | map(
    fastest("stock") as $stock | fastest("licences") as $licences |
    (map(select(.contender == "iogate"))[0] // {}) |
    [$stock, $licences, .first, .second,
     (.first | over($stock)), (.second | over($stock)), (.second | over($licences))]) |
  transpose | map(spread)))
| @tsv
