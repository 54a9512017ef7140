#include "common/kinds/name_pattern.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "common/kinds/random_word.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

using Text = std::string_view;
constexpr std::size_t kNone = Text::npos;

/// As a first word, "step2" and "hg38" are names, and "run2024" is one of a series.
constexpr std::size_t kSerialDigits = 3;

template <std::size_t N>
bool is_one_of(Text word, const std::array<Text, N>& words) {
  return std::ranges::any_of(
      words, [word](Text other) { return word.size() == other.size() && iequals(word, other); });
}

/// The word that begins at `at`, which is empty between words.
Text word_at(Text text, std::size_t at) {
  std::size_t end = at;
  while (end < text.size() && is_in_word(text[end])) ++end;
  return text.substr(at, end - at);
}

/// Appends `word` with '#' for each number of at least `digits`.
void append_without_numbers(std::string& pattern, Text word, std::size_t digits) {
  for (std::size_t at = 0; at < word.size();) {
    std::size_t end = at;
    while (end < word.size() && is_digit(word[end])) ++end;
    const std::size_t length = std::max<std::size_t>(end - at, 1);
    pattern += end - at >= digits ? "#" : word.substr(at, length);
    at += length;
  }
}

/// Whether a word's number counts pieces of data, however short it is.
bool is_counted(Text word) {
  constexpr auto kCounted = std::to_array<Text>(
      {"sample", "subject", "sub", "chr", "rep", "lane", "shard", "chunk", "tile", "seed", "fold"});
  return is_one_of(word.substr(0, word.find_first_of("0123456789")), kCounted);
}

std::string generic_pattern(Text name) {
  std::string pattern;
  pattern.reserve(name.size());
  bool is_first = true;
  for (std::size_t at = 0; at < name.size();) {
    const Text word = word_at(name, at);
    if (word.empty()) {
      pattern += name[at++];
      continue;
    }
    const std::size_t uuid =
        word.size() == 8 || word.find('#') != kNone ? uuid_length(name.substr(at)) : 0;
    // A later word that begins with a number is a date or a time, as in "20250101T0600Z".
    const bool is_stamp = is_numeral(word.front()) && !is_first;
    const std::size_t kept = uuid > 0 || is_stamp ? 0 : random_part(word, is_first);
    const bool keeps_short_numbers = is_first && is_letter(word.front()) && !is_counted(word);
    append_without_numbers(pattern, word.substr(0, kept), keeps_short_numbers ? kSerialDigits : 1);
    if (kept < word.size()) pattern += '#';
    at += uuid > 0 ? uuid : word.size();
    is_first = false;
  }
  return pattern;
}

// The tools below put the name of a step in a fixed place. It is kept whole, so that the steps
// "pass_1" and "pass_2" stay apart.

/// nf-PROCESS_(TAG). The tag is free text, and Nextflow cuts a long name short.
std::optional<std::string> nextflow(Text name) {
  const std::size_t tag = name.starts_with("nf-") ? name.find("_(") : kNone;
  if (tag == kNone) return std::nullopt;
  return std::string(name.substr(0, tag)) + "_(#)";
}

/// cromwell_WORKFLOW_CALL, with the first 8 digits of the workflow's UUID.
std::optional<std::string> cromwell(Text name) {
  constexpr Text kPrefix = "cromwell_";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const Text id = word_at(name, kPrefix.size());
  const bool is_whole = id.size() == 8 || id.find('#') != kNone;
  if (!is_whole || id.find_first_not_of("0123456789abcdef#") != kNone) return std::nullopt;
  const std::size_t length = std::max(id.size(), uuid_length(name.substr(kPrefix.size())));
  return "cromwell_#" + std::string(name.substr(kPrefix.size() + length));
}

/// snakejob.RULE.N.sh under --cluster, and snakejob_RULE_N under Snakemake 7's --slurm.
std::optional<std::string> snakejob(Text name) {
  if (!name.starts_with("snakejob")) return std::nullopt;
  const Text suffix = name.ends_with(".sh") ? ".sh" : "";
  name.remove_suffix(suffix.size());
  const std::size_t last = name.find_last_not_of("0123456789");
  if (last + 1 == name.size() || (name[last] != '.' && name[last] != '_')) return std::nullopt;
  return std::string(name.substr(0, last + 1)) + '#' + std::string(suffix);
}

/// smk-RULE-WILDCARD=VALUE,... is how Snakemake's profiles commonly name jobs.
std::optional<std::string> snakemake_profile(Text name) {
  if (!name.starts_with("smk") && !name.starts_with("snakejob")) return std::nullopt;
  const std::size_t value = name.find('=');
  if (value == kNone) return std::nullopt;
  return std::string(name.substr(0, value + 1)) + '#';
}

/// The name of a script that a tool wrote to a temporary file: a prefix, and a random part of a
/// known length that need not look random.
std::optional<std::string> temporary_file(Text name) {
  struct Form {
    Text prefix;
    std::size_t length;
  };
  // BLAH (HTCondor-CE), DIRAC's pilots, ARC, mktemp and Python's tempfile.
  constexpr auto kForms = std::to_array<Form>(
      {{"bl_", 6}, {"DIRAC_", 8}, {"SLURM_job_script.", 6}, {"tmp.", 10}, {"tmp", 8}});
  for (const auto& [prefix, length] : kForms) {
    if (!name.starts_with(prefix)) continue;
    Text part = name.substr(prefix.size());
    const std::size_t pilot = std::min(part.rfind("_pilotwrapper"), part.rfind("_pilotWrapper"));
    part = part.substr(0, std::min(pilot, part.find('.')));
    // The length of a part in which digits have been replaced is unknown.
    const bool shortened = part.find('#') != kNone;
    const bool fits = part.size() == length || (shortened && part.size() < length);
    if (!fits || !std::ranges::all_of(part, [](char c) { return is_in_word(c) || c == '_'; }))
      continue;
    if (pilot == kNone && is_plain_word(part.substr(part.starts_with('_') ? 1 : 0))) continue;
    return std::string(prefix) + '#' + generic_pattern(name.substr(prefix.size() + part.size()));
  }
  return std::nullopt;
}

/// "STEP (SAMPLE)", with a space or what stands for one.
std::optional<std::string> with_sample_in_brackets(Text name) {
  const std::size_t open = name.ends_with(')') ? name.find('(') : kNone;
  if (open == kNone || open < 2) return std::nullopt;
  if (name[open - 1] != ' ' && name[open - 1] != '_') return std::nullopt;
  return generic_pattern(name.substr(0, open)) + "(#)";
}

bool has_uuid(Text name) {
  for (std::size_t at = 0; at < name.size(); at += word_at(name, at).size() + 1) {
    if (uuid_length(name.substr(at)) > 0) return true;
  }
  return false;
}

/// The value of the first field of a comment, as KEY=VALUE or in JSON, that names a step.
Text step_field(Text comment) {
  constexpr auto kKeys = std::to_array<Text>({"rule", "process", "task", "step", "stage", "tool"});
  for (std::size_t sign = 0; sign < comment.size(); ++sign) {
    if (comment[sign] != '=' && comment[sign] != ':') continue;
    std::size_t end = sign;
    while (end > 0 &&
           (comment[end - 1] == ' ' || comment[end - 1] == '"' || comment[end - 1] == '\''))
      --end;
    std::size_t key = end;
    while (key > 0 && is_in_word(comment[key - 1])) --key;
    if (!is_one_of(comment.substr(key, end - key), kKeys)) continue;
    const std::size_t value = comment.find_first_not_of("\"' ", sign + 1);
    if (value == kNone) break;
    return comment.substr(value, comment.find_first_of("\"' ,;{}[]", value) - value);
  }
  return {};
}

/// The part of a comment that may say what the job does. Tags and other fields are left out: a
/// job stays in its class when its weight or its files change.
Text description_in(Text comment) {
  if (const Text step = step_field(comment); !step.empty()) return step;
  const std::size_t field = std::min(comment.find('='), comment.find('{'));
  if (field == kNone) return trim(comment);
  Text before = trim(comment.substr(0, field));
  if (comment[field] == '=') before = before.substr(0, before.find_last_of(" ;,[") + 1);
  return before.substr(0, before.find_last_not_of(" ;,[") + 1);
}

}  // namespace

bool says_nothing(Text pattern) {
  constexpr auto kDefaults =
      std::to_array<Text>({"wrap", "sbatch", "stdin", "bash", "sh", "job", "script", "slurm",
                           "gridjob", "bl", "tmp", "submitit", "submit", "run"});
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    Text word = word_at(pattern, at);
    at += word.size();
    while (!word.empty() && is_numeral(word.back())) word.remove_suffix(1);
    if (!word.empty() && !is_one_of(word, kDefaults)) return false;
  }
  // Letters of other alphabets are words too.
  return std::ranges::none_of(pattern, [](unsigned char c) { return c > '~'; });
}

std::string name_pattern(Text name) {
  for (const auto form :
       {nextflow, cromwell, snakemake_profile, snakejob, temporary_file, with_sample_in_brackets}) {
    if (std::optional<std::string> pattern = form(name)) return *std::move(pattern);
  }
  return generic_pattern(name);
}

std::string kind_of_work(Text name, Text comment) {
  // Snakemake's Slurm executor: the run's UUID, and rule_RULE or rule_RULE_wildcards_VALUES.
  const bool names_rule = comment.starts_with("rule_");
  const auto rule = [comment] {
    const std::string_view label = comment.substr(0, comment.find("_wildcards_"));
    return std::string(label.substr(0, label.find_first_of(" ;,")));
  };
  if (names_rule && has_uuid(name)) return rule();
  std::string pattern = name_pattern(name);
  if (comment.empty() || !says_nothing(pattern)) return pattern;
  if (names_rule) return rule();
  // The bound keeps the work for each queued job small.
  constexpr std::size_t kMostRead = 256;
  const Text description = description_in(comment.substr(0, kMostRead));
  if (description.empty()) return pattern;
  std::string described = name_pattern(description);
  return says_nothing(described) ? pattern : described;
}

}  // namespace iogate
