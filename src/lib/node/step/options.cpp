#include "node/step/options.hpp"

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::node {
namespace {

WeightRange read_range(std::string_view text) {
  const auto is_valid = [](std::string_view part) {
    return parse_number(part) >= 10 && parse_number(part) <= 1000;
  };
  const std::vector<std::string_view> ends = split(text, ':');
  if (ends.size() != 2 || !is_valid(ends[0]) || !is_valid(ends[1])) {
    throw Error("io_weight={} is not two numbers from 10 to 1000, such as 50:500", printable(text));
  }
  return {parse_number(ends[0]).value_or(0), parse_number(ends[1]).value_or(0)};
}

std::vector<Address> read_service(std::string_view text) {
  try {
    return parse_addresses(text);
  } catch (const Error& error) {
    throw Error("service: {}", error.what());
  }
}

}  // namespace

void read_option(std::string_view word, Options& options) {
  const std::string_view value = word.substr(word.find('=') + 1);
  if (iequals(word, "no_sockets")) {
    options.sockets = false;
  } else if (iequals(word, "io_weight")) {
    options.io_weight.emplace();
  } else if (istarts_with(word, "io_weight=")) {
    options.io_weight = read_range(value);
  } else if (istarts_with(word, "service=")) {
    options.service = read_service(value);
  } else if (istarts_with(word, "monitor_user=")) {
    options.monitor_user = value;
  } else {
    throw Error("'{}' is unknown; the options are service, monitor_user, io_weight and no_sockets",
                printable(word));
  }
}

}  // namespace iogate::node
