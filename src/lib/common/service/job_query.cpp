#include "common/service/job_query.hpp"

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// A person is waiting, and a backup may be ready to answer.
constexpr Seconds kConnectTime{5};
constexpr Seconds kAnswerTime{20};

/// Gives each message to a copy of `fresh_reader`, until that returns the answer.
template <typename Answer, typename Reader>
Answer ask(const ServiceLocation& service, const Message& question, const Reader& fresh_reader) {
  std::vector<std::string> causes;
  for (const Address& address : service.addresses) {
    try {
      Connection connection(address, service.trust, kPurposeList, steady_now() + kConnectTime);
      const Time deadline = steady_now() + kAnswerTime;
      connection.send(question, deadline);
      Reader read = fresh_reader;
      while (std::optional<Message> message = connection.receive(deadline)) {
        if (std::optional<Answer> answer = read(*message)) return std::move(*answer);
      }
      throw Error("no answer in time");
    } catch (const Error& error) {
      causes.push_back(fmt::format("{}: {}", to_string(address), error.what()));
    }
  }
  throw Error("cannot use the job service at {}", join(causes, "; nor at "));
}

}  // namespace

JobListing list_jobs(const ServiceLocation& service) {
  return ask<JobListing>(
      service, ListJobs{},
      [jobs = std::vector<JobUsage>()](Message& message) mutable -> std::optional<JobListing> {
        if (auto* job = std::get_if<JobUsage>(&message)) jobs.push_back(std::move(*job));
        const auto* end = std::get_if<EndOfList>(&message);
        return end != nullptr ? std::optional(JobListing{std::move(jobs), *end}) : std::nullopt;
      });
}

StreamRoom query_room(const ServiceLocation& service) {
  return ask<StreamRoom>(service, AskRoom{}, [](Message& message) {
    auto* room = std::get_if<StreamRoom>(&message);
    return room != nullptr ? std::optional(std::move(*room)) : std::nullopt;
  });
}

Json query_record(const ServiceLocation& service, const Json& question) {
  return ask<Json>(service, AskRecord{question}, [](Message& message) {
    const auto* reply = std::get_if<RecordAnswer>(&message);
    return reply != nullptr ? std::optional<Json>(reply->answer) : std::nullopt;
  });
}

}  // namespace iogate::service
