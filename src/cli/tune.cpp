#include "tools/tune/tune.hpp"

#include <sys/stat.h>

#include <memory>

#include "cli/progress.hpp"
#include "cli/recorded.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

using report::shown;
using report::Unit;
using tune::CurveEstimate;
using tune::Prediction;
using tune::Suggestion;

struct Options {
  Recorded recorded;
  std::optional<std::string> trace;
  sim::TraceOptions weights;
  std::optional<int> cores;
  int seed = 1;
  bool json = false;
};

Suggestion suggestion_for(const Options& options) {
  Recorded everything = options.recorded;
  everything.storage.reset();
  const report::Report report = everything.read();
  const bool only = report.sections.size() == 1;
  std::vector<std::string> names;
  for (const report::Section& section : report.sections) {
    if (section.is_storage) names.push_back(section.name);
  }
  const std::string wanted = options.recorded.storage.value_or(names.size() == 1 ? names[0] : "");
  for (const report::Section& section : report.sections) {
    if (!section.is_storage || !iequals(section.name, wanted)) continue;
    return tune::suggest(section.tracks.front(), only, options.seed);
  }
  throw Error("choose one of the history's SEs with --storage: {}",
              printable(join(names, ", "), 400));
}

Prediction prediction_for(const Options& options, const Suggestion& suggestion,
                          const sim::Trace& first) {
  struct stat file {};
  const bool rereadable = stat(options.trace->c_str(), &file) == 0 && S_ISREG(file.st_mode);
  const auto traces = [&](int run) {
    if (run == 0 || first.assumed == 0 || !rereadable) return first;
    sim::TraceOptions weights = options.weights;
    weights.seed = mix(options.seed, run);
    return sim::load_trace(*options.trace, weights);
  };
  ProgressLine line;
  return tune::predict(suggestion, traces, options.cores, options.seed,
                       [&](double done) { line.show("simulating", done); });
}

Json to_json(const std::optional<tune::Range>& range) {
  if (!range) return {};
  return Json::object({{"value", range->median}, {"low", range->low}, {"high", range->high}});
}

Json to_json(const Prediction& prediction) {
  const auto change = [](const tune::Change& one) {
    return Json::object({{"before", to_json(one.before)},
                         {"after", to_json(one.after)},
                         {"ratio", to_json(one.ratio)}});
  };
  return Json::object({{"runs", prediction.runs},
                       {"jobs", prediction.jobs},
                       {"cores", prediction.cores},
                       {"throughput", change(prediction.throughput)},
                       {"core_time", change(prediction.core_time)},
                       {"mean_wait", change(prediction.mean_wait)},
                       {"overloaded", change(prediction.overloaded)}});
}

Json to_json(const Suggestion& suggestion, const std::optional<Prediction>& prediction) {
  const bool known = suggestion.conclusive();
  Json curve = Json::array();
  for (const tune::Reading& point : suggestion.curve.points) {
    curve.push(Json::object({{"concurrency", point.streams}, {"throughput", point.throughput}}));
  }
  const auto range = [&](double CurveEstimate::*figure) {
    return known ? to_json(suggestion.range(figure)) : Json();
  };
  return Json::object({{"version", 1},
                       {"storage", suggestion.storage},
                       {"conclusive", known},
                       {"doubt", known ? Json() : suggestion.doubt},
                       {"notes", suggestion.notes},
                       {"readings", suggestion.readings},
                       {"concurrency", suggestion.by_streams ? "streams" : "slots"},
                       {"curve", curve},
                       {"optimum", range(&CurveEstimate::optimum)},
                       {"peak_throughput", range(&CurveEstimate::best_throughput)},
                       {"slots", suggestion.slots},
                       {"slurm_conf", "SchedulerParameters=" + suggestion.parameters},
                       {"iogate_conf", suggestion.storage_line},
                       {"prediction", prediction ? to_json(*prediction) : Json()}});
}

void print_findings(const Suggestion& suggestion) {
  if (!suggestion.conclusive()) {
    fmt::print(
        "The history cannot tell the optimum of {}, so no gain is predicted.\n{}\n"
        "Controller=auto can look for the optimum while jobs run.\n",
        suggestion.storage, suggestion.doubt);
    return;
  }
  const tune::Range optimum = suggestion.range(&CurveEstimate::optimum);
  const tune::Reading& last = suggestion.curve.points.back();
  fmt::print("{} peaks at {} with {} {} (likely {} to {}), from {} readings.\n", suggestion.storage,
             shown(suggestion.curve.best_throughput, Unit::kRate), shown(optimum.median),
             suggestion.by_streams ? "open streams" : "slots in use", shown(optimum.low),
             shown(optimum.high), suggestion.readings);
  fmt::print("With {}, the most seen, it gave {}; the prediction assumes no further fall.\n",
             shown(last.streams), shown(last.throughput, Unit::kRate));
  if (!suggestion.by_streams) return;
  fmt::print("Streams per slot: {}. Streams of other clients: {}.\n",
             shown(suggestion.concurrency_per_slot), shown(suggestion.outside));
}

void print_prediction(const Prediction& prediction) {
  fmt::print("\nPredicted by {} pairs of simulations, of up to {} jobs on {} cores:\n\n",
             prediction.runs, prediction.jobs, prediction.cores);
  constexpr std::string_view kRow = "{:<24}{:>10}{:>11}{:>9}   {}\n";
  fmt::print(kRow, "", "NO GATE", "SUGGESTED", "CHANGE", "LIKELY RANGE");
  const auto percent = [](double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); };
  const auto row = [&](const char* name, const tune::Change& change, Unit unit, double size = 1) {
    const std::optional<tune::Range>& ratio = change.ratio;
    fmt::print(kRow, name, shown(change.before.median / size, unit),
               shown(change.after.median / size, unit), ratio ? percent(ratio->median) : "n/a",
               ratio ? percent(ratio->low) + " to " + percent(ratio->high) : "n/a");
  };
  row("Throughput, in cores", prediction.throughput, Unit::kNumber);
  row("Core-hours held", prediction.core_time, Unit::kNumber, 3600);
  row("Mean wait", prediction.mean_wait, Unit::kSeconds);
  row("Time overloaded", prediction.overloaded, Unit::kSeconds);
  if (prediction.throughput.ratio.value_or(tune::Range{}).low < 1.01) {
    fmt::print("\nThis trace shows no clear gain in throughput.\n");
  }
}

void print_text(const Suggestion& suggestion, const std::optional<Prediction>& prediction) {
  print_findings(suggestion);
  for (const std::string& note : suggestion.notes) fmt::print("{}\n", note);
  fmt::print(
      "\n# slurm.conf: add these to the SchedulerParameters that you have\nSchedulerParameters={}\n"
      "\n# iogate.conf: set these keys on the SE's line, and keep its monitor\n{}\n",
      suggestion.parameters, suggestion.storage_line);
  if (prediction) print_prediction(*prediction);
}

int run(Options options) {
  const auto is_part = [](double value) { return value >= 0 && value <= 1; };
  if (!is_part(options.weights.io_users) || !is_part(options.weights.io_weight)) {
    throw UsageError{"--io-users and --io-weight must be from 0 to 1"};
  }
  if (options.cores.value_or(1) < 1) throw UsageError{"--cores must be at least 1"};
  options.weights.seed = options.seed;
  std::optional<sim::Trace> trace;
  if (options.trace) trace = sim::load_trace(*options.trace, options.weights);
  if (trace && trace->lacks_comments) fmt::print(stderr, "{}", sim::summary_of(*trace));
  Suggestion suggestion = suggestion_for(options);
  std::optional<Prediction> prediction;
  if (suggestion.conclusive() && !trace) {
    suggestion.notes.emplace_back("With --trace, the gain is predicted too.");
  } else if (suggestion.conclusive()) {
    prediction = prediction_for(options, suggestion, *trace);
    if (trace->assumed > 0) {
      suggestion.notes.push_back(fmt::format(
          "{} of {} jobs say nothing of their IO; {} of their users are taken to have weight {:g}.",
          trace->assumed, trace->workload.jobs.size(), shown(options.weights.io_users, Unit::kPart),
          options.weights.io_weight));
    }
  }
  if (options.json) {
    fmt::print("{}\n", to_json(suggestion, prediction).dump(2));
  } else {
    print_text(suggestion, prediction);
  }
  return 0;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--trace", options->trace, "An SWF file or sacct --parsable2 output");
  options->recorded.define(command);
  command.option("--partition", options->weights.partition, "Only this partition of the trace");
  command.option("--io-users", options->weights.io_users,
                 "Part of the trace's users taken as IO-bound where it does not say (0.3)");
  command.option("--io-weight", options->weights.io_weight, "The weight of their jobs (0.8)");
  command.option("--cores", options->cores, "Cores of the cluster (default: the trace's peak)");
  command.option("--seed", options->seed, "Draws the samples (1)");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return run(*options); });
}

const Subcommand kTune("tune", "Suggest settings from the history and predict their gain", define);

}  // namespace
}  // namespace iogate
