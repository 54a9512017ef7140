#include "tools/submit/parametric.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

using Kind = jdl::Value::Kind;
using Values = std::vector<std::vector<std::string>>;

constexpr std::size_t kMaxParameterAttributes = 64;

std::string stem_of(const jdl::Attribute& attribute) {
  return lower(attribute.name.substr(0, attribute.name.find('.')));
}

bool is_parameter(const jdl::Attribute& attribute) {
  const std::string stem = stem_of(attribute);
  return stem == "parameters" || stem == "parameterstart" || stem == "parameterstep" ||
         stem == "parameterfactor";
}

bool mentions(const std::vector<jdl::Attribute>& attributes, std::string_view placeholder) {
  return std::any_of(attributes.begin(), attributes.end(), [&](const jdl::Attribute& attribute) {
    return attribute.value.source.find(placeholder) != std::string_view::npos;
  });
}

/// Both dialects use the name Parameters, so the placeholders tell them apart.
bool is_glite(const std::vector<jdl::Attribute>& attributes) {
  if (mentions(attributes, "_PARAM_")) return true;
  for (const std::string_view placeholder : {"%s", "%n", "%j", "%("}) {
    if (mentions(attributes, placeholder)) return false;
  }
  return std::any_of(attributes.begin(), attributes.end(), [](const jdl::Attribute& attribute) {
    return iequals(attribute.name, "JobType") && iequals(attribute.value.text, "parametric");
  });
}

std::size_t checked_size(double jobs) {
  if (!(jobs >= 1 && jobs <= kMaxParametricJobs)) {
    throw Error("Parameters gives {:g} jobs: it must give 1 to {}", jobs, kMaxParametricJobs);
  }
  return static_cast<std::size_t>(jobs);
}

Values progression(std::size_t size, double value, double step, double factor) {
  Values values;
  for (; values.size() < size; value = value * factor + step) {
    values.push_back({fmt::format("{:.15g}", value)});
  }
  return values;
}

Values listed(std::string_view name, const jdl::Value& list) {
  checked_size(static_cast<double>(list.items.size()));
  Values values;
  for (const jdl::Value& item : list.items)
    values.push_back(Description({{name, item}}).list(name));
  return values;
}

}  // namespace

JobSet::JobSet(std::vector<jdl::Attribute> attributes) {
  const bool parametric = std::any_of(attributes.begin(), attributes.end(), [](const auto& each) {
    return stem_of(each) == "parameters";
  });
  std::vector<jdl::Attribute> own;
  for (jdl::Attribute& attribute : attributes) {
    (parametric && is_parameter(attribute) ? own : common_).push_back(std::move(attribute));
  }
  if (!parametric) return;
  if (own.size() > kMaxParameterAttributes) {
    throw Error("there are more than {} Parameter attributes", kMaxParameterAttributes);
  }

  Description parameters(std::move(own));
  if (is_glite(common_) && parameters.find("Parameters") != nullptr) {
    read_glite(parameters);
  } else {
    read_dirac(parameters);
  }
  // Those that had no effect stay in each job, to be named with all that is not honoured.
  const std::vector<std::string> unused = parameters.unused();
  for (const jdl::Attribute& attribute : parameters.attributes()) {
    if (std::count(unused.begin(), unused.end(), attribute.name) > 0) common_.push_back(attribute);
  }
}

void JobSet::read_glite(Description& parameters) {
  const jdl::Value& value = *parameters.find("Parameters");
  if (value.kind == Kind::kList) return add("Parameters", {"_PARAM_", listed("Parameters", value)});
  const double end = parameters.number("Parameters").value_or(0);
  const double start = parameters.number("ParameterStart").value_or(0);
  const double step = parameters.count("ParameterStep").value_or(1);
  add("Parameters",
      {"_PARAM_", progression(checked_size(std::ceil((end - start) / step)), start, step, 1)});
}

void JobSet::read_dirac(Description& parameters) {
  uses_job_id_ = true;
  std::set<std::string> suffixes;
  std::size_t size = 0;
  for (const jdl::Attribute& attribute : parameters.attributes()) {
    suffixes.emplace(
        attribute.name.substr(std::min(attribute.name.size(), attribute.name.find('.'))));
    if (attribute.value.kind == Kind::kList) size = attribute.value.items.size();
  }
  for (const std::string& suffix : suffixes) {
    const std::string name = "Parameters" + suffix;
    const std::string placeholder = suffix.empty() ? "%s" : "%(" + suffix.substr(1) + ")s";
    const jdl::Value* value = parameters.find(name);
    if (value != nullptr && value->kind == Kind::kList) {
      Sequence sequence{placeholder, listed(name, *value)};
      for (const jdl::Value& item : value->items)
        sequence.in_braces.push_back(item.kind == Kind::kList);
      add(name, std::move(sequence));
      continue;
    }
    if (value != nullptr) size = parameters.count(name).value_or(0);
    add(name,
        {placeholder, progression(checked_size(static_cast<double>(size)),
                                  parameters.number("ParameterStart" + suffix).value_or(1),
                                  parameters.number("ParameterStep" + suffix).value_or(0),
                                  parameters.number("ParameterFactor" + suffix).value_or(1))});
  }
  Sequence numbers{"%n", {}};
  const std::size_t width = std::to_string(size_ - 1).size();
  for (std::size_t i = 0; i < size_; ++i)
    numbers.values.push_back({fmt::format("{:0{}}", i, width)});
  sequences_.push_back(std::move(numbers));
}

void JobSet::add(std::string_view name, Sequence sequence) {
  if (!sequences_.empty() && sequence.values.size() != size_) {
    throw Error("{} has {} values, but other Parameters have {}", printable(name),
                sequence.values.size(), size_);
  }
  size_ = sequence.values.size();
  sequences_.push_back(std::move(sequence));
}

const JobSet::Sequence* JobSet::sequence_at(std::string_view text) const {
  for (const Sequence& sequence : sequences_) {
    if (text.starts_with(sequence.placeholder)) return &sequence;
  }
  return nullptr;
}

void JobSet::charge(std::size_t bytes) {
  expanded_bytes_ += bytes;
  if (expanded_bytes_ > kMaxExpandedBytes) {
    throw Error("the jobs' descriptions come to more than {} bytes", kMaxExpandedBytes);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by jdl::kMaxNesting.
void JobSet::substitute(jdl::Value& value, std::size_t index) {
  charge(sizeof value + value.text.size());
  for (jdl::Value& item : value.items) substitute(item, index);
  for (jdl::Attribute& member : value.members) substitute(member.value, index);

  const std::string original = std::move(value.text);
  value.text.clear();
  for (std::string_view rest = original; !rest.empty();) {
    const Sequence* sequence = sequence_at(rest);
    if (sequence == nullptr) {
      value.text += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::vector<std::string>& words = sequence->values[index];
    const bool in_braces = original != sequence->placeholder &&
                           index < sequence->in_braces.size() && sequence->in_braces[index];
    const std::string joined = in_braces ? '{' + join(words, ",") + '}' : join(words, " ");
    charge(joined.size() + words.size() * sizeof value);
    value.text += joined;
    rest.remove_prefix(sequence->placeholder.size());
    if (original != sequence->placeholder) continue;
    // A value that is only a placeholder takes the parameter's shape.
    value.kind = words.size() == 1 ? Kind::kString : Kind::kList;
    for (const std::string& word : words) {
      if (words.size() > 1) value.items.push_back({Kind::kString, word, value.source, {}, {}, {}});
    }
  }
}

Description JobSet::job(std::size_t index) {
  std::vector<jdl::Attribute> attributes = common_;
  for (jdl::Attribute& attribute : attributes) substitute(attribute.value, index);
  return Description(std::move(attributes));
}

}  // namespace iogate
