#include "service/job_query.hpp"

#include "util/error.hpp"
#include "util/text.hpp"

namespace iogate::service {
namespace {

/// A person is waiting, and a backup may be ready to answer.
constexpr Seconds kConnectTime{5};
constexpr Seconds kListTime{20};

JobListing query(const Address& address, const Trust& trust) {
  Connection connection(address, trust, kPurposeList, steady_now() + kConnectTime);
  const Time deadline = steady_now() + kListTime;
  connection.send(ListJobs{}, deadline);
  std::vector<JobUsage> jobs;
  while (std::optional<Message> message = connection.receive(deadline)) {
    if (auto* job = std::get_if<JobUsage>(&*message)) jobs.push_back(std::move(*job));
    if (const auto* end = std::get_if<EndOfList>(&*message)) return {std::move(jobs), *end};
  }
  throw Error("no answer in time");
}

}  // namespace

JobListing query_job_service(const std::vector<Address>& addresses, const Trust& trust) {
  std::vector<std::string> causes;
  for (const Address& address : addresses) {
    try {
      return query(address, trust);
    } catch (const Error& error) {
      causes.push_back(fmt::format("{}: {}", to_string(address), error.what()));
    }
  }
  throw Error("cannot use the job service at {}", join(causes, "; nor at "));
}

}  // namespace iogate::service
