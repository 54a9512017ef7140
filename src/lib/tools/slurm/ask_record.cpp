#include "tools/slurm/ask_record.hpp"

#include <unistd.h>

#include "common/service/job_query.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "monitor/record/questions.hpp"
#include "monitor/record/record.hpp"

namespace iogate {
namespace {

UseByUser::User user_from(const Json& json) {
  UseByUser::User user{json["uid"].count<std::uint32_t>(),
                       json["stream_seconds"].number().value_or(0),
                       json["metadata_seconds"].number().value_or(0)};
  for (const Json& part : json["streams"].items())
    user.streams.push_back(part.number().value_or(0));
  return user;
}

}  // namespace

bool can_read_record(const Config& config) {
  return access(record_path(config.state_dir).c_str(), R_OK) == 0;
}

Json ask_record(const Config& config, const Json& question,
                const std::optional<std::string>& service) {
  if (!service && can_read_record(config)) return answer_question(config, question);
  Json answer = query_record(service::locate_service(service, config), question);
  if (const std::optional<std::string> error = answer["error"].text())
    throw Error("{}", printable(*error, 400));
  return answer;
}

UseByUser use_by_user(const Config& config, const UseByUserQuestion& question) {
  const Json answer = ask_record(config, Json::object({{"ask", "streams"},
                                                       {"storage", question.storage},
                                                       {"since", unix_seconds(question.since)},
                                                       {"until", unix_seconds(question.until)},
                                                       {"parts", question.parts},
                                                       {"most", question.most_users},
                                                       {"by_metadata", question.by_metadata}}));
  UseByUser use{{}, user_from(answer["others"]), answer["only_own"].is_true()};
  for (const Json& user : answer["users"].items()) use.users.push_back(user_from(user));
  return use;
}

}  // namespace iogate
