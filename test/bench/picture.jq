# Draws results.json as one group of bars per scenario.
include "summary";

def bar($y; $scale; $text; $note):
  (.makespan * $scale | round) as $width
  | "<text x=\"140\" y=\"\($y + 13)\" class=\"label\">\($text)</text>",
    "<rect x=\"150\" y=\"\($y)\" width=\"\($width)\" height=\"17\" rx=\"2\" class=\"\(.name)\"/>",
    "<text x=\"\($width + 157)\" y=\"\($y + 13)\">\(.makespan | round) s\($note)</text>";

def group($y; $scale):
  (over("licences") | if . then " (\(fixed(2)))" else "" end) as $ratio
  | "<text x=\"20\" y=\"\($y)\"><tspan class=\"title\">\(.title)</tspan>"
    + "<tspan dx=\"8\" class=\"soft\">\(origin)</tspan></text>",
    (named("stock") // empty | bar($y + 9; $scale; "Stock Slurm"; "")),
    (named("licences") // empty | .name = "licences" | bar($y + 30; $scale; "Best licences (\(.licences))"; "")),
    (named("iogate") // empty | bar($y + 51; $scale; "iogate, untuned"; $ratio)),
    "<path d=\"M\(150 + .ideal * $scale | round) \($y + 6)v65\" class=\"ideal\"/>";

(470 / ([.scenarios[].contenders[].makespan] | max)) as $scale
| (62 + 102 * (.scenarios | length)) as $height
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"720\" height=\"\($height)\" viewBox=\"0 0 720 \($height)\" role=\"img\">
<title>Makespan of stock Slurm, the best licence count and iogate</title>
<style>
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.paper { fill: #fff } .soft { fill: #59636e } .title { font-weight: 600 } .label { text-anchor: end }
.stock { fill: #afb8c1 } .licences { fill: #e69f00 } .iogate { fill: #2f8fd6 }
.ideal { stroke: #1f2328; stroke-dasharray: 3 2 }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .paper { fill: #0d1117 } .soft { fill: #9198a1 }
  .stock { fill: #656c76 } .ideal { stroke: #e6edf3 }
}
</style>
<rect width=\"720\" height=\"\($height)\" class=\"paper\"/>
<text x=\"20\" y=\"26\" class=\"title\" font-size=\"16\">Time to finish the same jobs on real Slurm, \(.scenarios[0].cores) CPUs</text>
<text x=\"20\" y=\"45\" class=\"soft\">Shorter is better. The dashed line is the ideal. (1.00) is as fast as the best licence count in hindsight.</text>",
  (.scenarios | to_entries[] | .key as $index | .value | group(76 + 102 * $index; $scale)),
  "</svg>"
