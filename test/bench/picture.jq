# Draws results.json as one group of bars per scenario.
include "summary";

def titles: {stock: "Stock Slurm", licences: "Best licences", queue: "Best server queue",
  iogate: "Gate alone", slots: "Transfer slots", brake: "Brake, no tags"};
# Makes one scenario's runs into one, with the median of each contender.
def merged: . as $runs | .[0] | .ideal = ($runs | map(.ideal) | median)
  | .contenders = [titles | keys_unsorted[] as $name | [$runs[] | named($name) // empty]
      | select(length > 0) | {name: $name, makespan: (map(.makespan) | median)}];
def shown: .contenders;
def height: 39 + 19 * (shown | length);

def bar($y; $scale):
  (.makespan * $scale | round) as $width
  | "<text x=\"160\" y=\"\($y + 12)\" class=\"label\">\(titles[.name])</text>",
    "<rect x=\"170\" y=\"\($y)\" width=\"\($width)\" height=\"15\" rx=\"2\" class=\"\(.name)\"/>",
    "<text x=\"\($width + 177)\" y=\"\($y + 12)\">\(.makespan | round) s</text>";

def group($y; $scale):
  "<text x=\"20\" y=\"\($y)\"><tspan class=\"title\">\(.title)</tspan>"
    + "<tspan dx=\"8\" class=\"soft\">\(origin)</tspan></text>",
    (shown | to_entries[] | .key as $index | .value | bar($y + 9 + 19 * $index; $scale)),
    "<path d=\"M\(170 + .ideal * $scale | round) \($y + 6)v\(height - 37)\" class=\"ideal\"/>";

{scenarios: (scenarios | map(merged))}
| (480 / ([.scenarios[] | shown[].makespan] | max)) as $scale
| [foreach .scenarios[] as $run (76; . + ($run | height))] as $ends
| ($ends[-1] - 14) as $height
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"720\" height=\"\($height)\" viewBox=\"0 0 720 \($height)\" role=\"img\">
<title>Makespan of stock Slurm, its best peers and iogate</title>
<style>
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.paper { fill: #fff } .soft { fill: #59636e } .title { font-weight: 600 } .label { text-anchor: end }
.stock { fill: #afb8c1 } .licences { fill: #e69f00 } .queue { fill: #c9622a }
.iogate, .slots, .brake { fill: #2f8fd6 }
.ideal { stroke: #1f2328; stroke-dasharray: 3 2 }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .paper { fill: #0d1117 } .soft { fill: #9198a1 }
  .stock { fill: #656c76 } .ideal { stroke: #e6edf3 }
}
</style>
<rect width=\"720\" height=\"\($height)\" class=\"paper\"/>
<text x=\"20\" y=\"26\" class=\"title\" font-size=\"16\">Time to finish the same jobs on real Slurm, \(.scenarios[0].cores) CPUs</text>
<text x=\"20\" y=\"45\" class=\"soft\">The dashed line is the ideal. Blue is iogate, untuned; its peers have their best count in hindsight.</text>",
  (.scenarios | to_entries[] | .key as $index | .value | group($ends[$index] - height; $scale)),
  "</svg>"
