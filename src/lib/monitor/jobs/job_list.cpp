#include "monitor/jobs/job_list.hpp"

namespace iogate::service {

Frames JobList::frames(std::optional<uid_t> owner) {
  Frames& frames = encoded_[owner];
  if (frames) return frames;
  std::string text;
  for (const JobUsage& job : jobs_) {
    if (!owner || job.uid == owner) text += encode_frame(job);
  }
  text += encode_frame(EndOfList{interval_, owner.has_value()});
  frames = std::make_shared<const std::string>(std::move(text));
  return frames;
}

}  // namespace iogate::service
