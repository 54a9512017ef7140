#include <poll.h>

#include <thread>

#include "common/service/client.hpp"
#include "common/service/credential.hpp"
#include "common/util/listen.hpp"
#include "monitor/daemon/job_watch.hpp"
#include "monitor/jobs/event_loop.hpp"
#include "monitor/jobs/quotas.hpp"
#include "monitor/steer/job_table.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::service;

namespace {

Time at(double seconds) { return Time(Seconds(1000 + seconds)); }

StepUsage step(std::uint32_t id, double wall, double stream_seconds, bool last = false) {
  return {
      7, id, 100, "n1", last, Seconds(wall), {{"se1", 10 * stream_seconds, 0, stream_seconds, 0}}};
}

/// Job 7's streams; -1 if it is not listed.
double streams(const JobTable& table, double now) {
  const std::vector<JobUsage> jobs = table.jobs(at(now));
  if (jobs.empty()) return -1;
  return jobs[0].rates.empty() ? 0 : jobs[0].rates[0].streams;
}

std::string framed(const std::string& body) {
  return std::string(3, '\0') + static_cast<char>(body.size()) + body;
}

std::string refusal_of(const std::string& bytes) {
  FrameReader reader;
  reader.append(bytes);
  return unit::error_of([&] { reader.next(kMaxRequestBytes); });
}

/// A service that takes connections and never says a word.
struct MuteService {
  Address address() const {
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    getsockname(listener.get(), reinterpret_cast<sockaddr*>(&own), &size);
    return parse_addresses(endpoint_text(reinterpret_cast<sockaddr&>(own))).front();
  }

  Descriptor listener{open_listener(resolve_host("127.0.0.1", 0).front())};
};

std::string config_error(const std::string& text) {
  return unit::error_of([&] { read_config(text, "f"); });
}

}  // namespace

TEST(job_service, settings_reach_a_node_as_the_site_wrote_them) {
  const Config config = read_config(
      "JobService=ctl1:7700,[fd00::2]:7701 PollInterval=0.1\n"
      "StorageName=a Slots=1 Mount=/home/,//scratch/./x Hosts=fs1,10.1.0.0/24,door:1094\n"
      "ResourceName=db Tag=Db Slots=1\n"
      "StorageName=b Slots=1 Default=yes Mount=/ Hosts=fd00::/64,[fd00::1]:1094,10.0.0.0/8:2049\n",
      "f");
  ASSERT_TEXT(to_string(config.job_service.addresses), "ctl1:7700,[fd00::2]:7701");
  FrameReader reader;
  reader.append(encode_frame(node_settings(config)));
  const NodeSettings expected{
      Seconds(0.25),
      {{"a",
        {{"/home", "/scratch/x"}, {{"fs1", {}, {}}, {"10.1.0.0", 24, {}}, {"door", {}, 1094}}},
        false},
       {"b", {{"/"}, {{"fd00::", 64, {}}, {"fd00::1", {}, 1094}, {"10.0.0.0", 8, 2049}}}, true}}};
  ck_assert(std::get<NodeSettings>(reader.next(kMaxAnswerBytes).value()) == expected);
}

TEST(job_service, bad_settings_are_refused_with_their_cause) {
  const std::string se = "StorageName=a Slots=1 ";
  ASSERT_TEXT(config_error("JobService=ctl1"), "f:1: JobService: 'ctl1' is not HOST:PORT");
  ASSERT_CONTAINS(config_error("JobService=ctl1:70000"), "must be from 1 to 65535");
  ASSERT_CONTAINS(config_error("JobService=:7700"), "neither a host name nor an address");
  ASSERT_CONTAINS(config_error("JobService=a:1,b:1,c:1,d:1,e:1"), "more than 4 addresses");
  ASSERT_CONTAINS(config_error("MonitorUser=a,b"), "must name one user");
  for (const char* mount : {"home", "/a/../b", "/data*"}) {
    ASSERT_CONTAINS(config_error(se + "Mount=" + mount), "must be an absolute path");
  }
  ASSERT_CONTAINS(config_error(se + "Hosts=10.1.0.0/33"), "is not a network");
  ASSERT_CONTAINS(config_error(se + "Hosts=fs1/24"), "is not a network");
  ASSERT_CONTAINS(config_error(se + "Hosts=10.1.0.256"), "neither a host name nor an address");
  ASSERT_CONTAINS(config_error(se + "Hosts=fs[1-4]"), "neither a host name nor an address");
  ASSERT_TEXT(config_error(se + "Mount=/x\nStorageName=b Slots=1 Mount=/x/"),
              "f:2: Mount /x is a's already");
  ASSERT_CONTAINS(config_error("ResourceName=db Tag=Db Slots=1 Mount=/x"), "unknown key Mount");
}

TEST(job_service, the_munge_socket_is_found_in_either_form_of_auth_info) {
  ASSERT_TEXT(munge_socket_in("ttl=60,socket=/run/m/s,cred_expire=9"), "/run/m/s");
  ASSERT_TEXT(munge_socket_in("/run/m/s"), "/run/m/s");
  ASSERT_TEXT(munge_socket_in("ttl=60"), "");
}

TEST(job_service, frames_arrive_in_any_pieces_and_keep_every_byte_counted) {
  const StepUsage sent{
      4000000000, kBatchStep, 5, "n1", true, Seconds(2.5), {{"", 1234567890123457, 1, 2, 3}}};
  FrameReader reader;
  std::vector<Message> received;
  for (const char byte : encode_frame(sent) + encode_frame(Unknown{"later"})) {
    reader.append({&byte, 1});
    if (const auto message = reader.next(kMaxRequestBytes)) received.push_back(*message);
  }
  ck_assert_int_eq(received.size(), 2);
  ck_assert(std::get<StepUsage>(received[0]) == sent);
  ASSERT_TEXT(std::get<Unknown>(received[1]).type, "later");
}

TEST(job_service, bad_frames_are_refused) {
  ASSERT_CONTAINS(refusal_of("GET "), "over the limit of 4096");
  ASSERT_CONTAINS(refusal_of(framed("")), "not JSON");
  ASSERT_CONTAINS(refusal_of(framed(R"({"version":2,"type":"list"})")), "version 2 is not");
  ASSERT_CONTAINS(refusal_of(framed(R"({"version":1,"type":"step","job":-1})")), "'job' must be");
}

TEST(job_service, a_job_has_the_recent_streams_of_all_its_steps) {
  JobTable table;
  table.add(step(kBatchStep, 5, 5), at(5));
  ck_assert_double_eq(streams(table, 5), 1);
  table.add(step(kBatchStep, 10, 15), at(10));
  StepUsage elsewhere = step(0, 5, 15);
  table.add(elsewhere, at(10));
  elsewhere.node = "n2";
  table.add(elsewhere, at(10));
  ck_assert_double_eq(streams(table, 10), 2 + 3 + 3);
  ck_assert_double_eq(table.jobs(at(10))[0].rates[0].read_bytes_per_second, 80);
  ck_assert_double_eq(table.jobs(at(10))[0].measured.value().count(), 10);
  // Silence is not idleness: the job is then unknown.
  ck_assert_double_eq(streams(table, 25), 8);
  ck_assert_double_eq(streams(table, 27), -1);
}

TEST(job_service, short_steps_one_after_another_are_one_stream) {
  JobTable table;
  for (std::uint32_t id = 1; id <= 20; ++id) {
    table.add(step(id, 1, 1, true), at(id));
    table.expire(at(id));
  }
  ck_assert_double_eq_tol(streams(table, 20.5), 1, 1e-9);
}

TEST(job_service, an_old_step_needs_two_reports_and_a_repeat_changes_nothing) {
  JobTable table;
  table.add(step(0, 3600, 36000), at(0));
  ck_assert_double_eq(streams(table, 0), -1);
  for (int round = 0; round < 2; ++round) {
    table.add(step(0, 3605, 36005), at(0));
    ck_assert_double_eq(streams(table, 0), 1);
    table.add(step(0, 3600, 36000), at(0));
    ck_assert_double_eq(streams(table, 0), 1);
  }
}

TEST(job_service, a_job_ends_with_its_script_and_returns_when_requeued) {
  JobTable table;
  table.add(step(kBatchStep, 5, 5), at(5));
  table.add(step(kBatchStep, 6, 6, true), at(6));
  table.add(step(0, 6, 6, true), at(6.1));
  ck_assert(table.jobs(at(6.2)).at(0).has_ended);
  ck_assert_double_eq_tol(streams(table, 6.2), 1.2, 1e-9);
  table.add(step(kBatchStep, 2, 0), at(9));
  ck_assert_double_eq(streams(table, 9), 0);
  ck_assert_double_eq(table.jobs(at(9))[0].measured.value().count(), 2);
}

TEST(job_service, the_gate_reads_only_streams_on_configured_storage) {
  Steering steering;
  steering.configure(
      std::make_shared<Config>(read_config("StorageName=a Slots=1\nStorageName=b Slots=1", "f")),
      {}, at(0));
  steering.report(1, {7, 0, 9, "n", false, Seconds(5), {{"", 1, 1, 9}, {"b", 1, 1, 6.1728}}},
                  at(5));
  steering.report(2, {8, 0, 9, "n", false, Seconds(5), {{"gone", 1, 1, 1}}}, at(5));
  steering.transfer(3, {4}, {.storage = "a", .streams = 2, .job = 6}, at(3));
  steering.decide(at(3), {});
  const LiveJobs live = steering.live_jobs(at(5), from_unix(100));
  const std::string text = encode_live_jobs(live);
  ASSERT_CONTAINS(text.c_str(),
                  "[[7,9,5,false,1,1.235,0,0],[8,9,5,false],[6,4,null,false,0,0,2,4]]");
  ASSERT_TEXT(encode_live_jobs(decode_live_jobs(text)), text.c_str());
}

TEST(job_service, a_damaged_list_of_jobs_is_refused) {
  const auto error = [](const std::string& text) {
    return unit::error_of([&] { decode_live_jobs(text); });
  };
  ASSERT_CONTAINS(error(R"({"version":2})"), "version 2 is not");
  ASSERT_CONTAINS(error(R"({"version":1,"jobs":[[7,0,1,false,0,1,0,0]]})"), "out of range");
  ASSERT_CONTAINS(error(R"({"version":1,"jobs":[[7,1,0]]})"), "lacks a figure");
  ASSERT_CONTAINS(error(std::string(kMaxLiveJobsBytes + 1, ' ')), "larger than the limit");
}

TEST(job_service, one_user_at_a_limit_does_not_limit_another) {
  Quotas quotas(Quotas::kConnectionsPerUser + 1);
  for (int i = 0; i < RateLimit::kBurst; ++i) quotas.request(1, at(0));
  ASSERT_CONTAINS(unit::error_of([&] { quotas.connect(1, at(0)); }), "too many requests");
  quotas.connect(2, at(0));
  for (std::size_t i = 1; i <= Quotas::kConnectionsPerUser; ++i) quotas.connect(1, at(i * 0.05));
  ASSERT_CONTAINS(unit::error_of([&] { quotas.connect(1, at(99)); }), "for one user is 256");
  ASSERT_CONTAINS(unit::error_of([&] { quotas.connect(3, at(99)); }), "for all users is 257");
  quotas.disconnect(1);
  quotas.connect(3, at(99));
}

TEST(job_service, many_requests_in_one_write_get_their_answers_and_then_the_refusal) {
  struct Counted : Session {
    explicit Counted(Channel& own) : channel(own) {}
    void receive(Message /*message*/) override {
      if (++count > 50) throw Error("enough");
      channel.send(std::make_shared<const std::string>(encode_frame(Received{})));
    }
    Channel& channel;
    int count = 0;
  };
  EventLoop loop({[] { return true; }, [](Channel& own) { return std::make_shared<Counted>(own); },
                  [](const std::string&) {}, [] {}, [] {}});
  MuteService service;
  const auto address = resolve_host("127.0.0.1", service.address().port).front();
  loop.post([&loop, listener = service.listener.release()] { loop.accept_on(listener); });
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  ck_assert_int_eq(
      connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  std::string requests;
  for (int i = 0; i < 60; ++i) requests += encode_frame(Received{});
  write_all(client.get(), requests);
  FrameReader reader;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(client.get(), block.data(), block.size())) > 0;)
    reader.append({block.data(), static_cast<std::size_t>(size)});
  for (int i = 0; i < 50; ++i)
    ck_assert(std::holds_alternative<Received>(reader.next(kMaxAnswerBytes).value()));
  ASSERT_TEXT(std::get<Refusal>(reader.next(kMaxAnswerBytes).value()).reason, "enough");
}

TEST(job_service, a_mute_service_holds_a_step_no_longer_than_it_asks) {
  const MuteService service;
  Reporter reporter({service.address()}, {});
  reporter.report(step(0, 1, 1, true));
  ck_assert(!reporter.flush(Seconds(0.01)));
  reporter.await_settings(Seconds(0.01));
  ck_assert(reporter.settings() == nullptr);
}

TEST(job_service, the_last_report_is_tried_again_at_a_service_that_hangs_up) {
  const MuteService service;
  Reporter reporter({service.address()}, {});
  reporter.report(step(0, 1, 1, true));
  for (int attempts = 0; attempts < 3; ++attempts) {
    ck_assert(wait_until_ready(service.listener.get(), POLLIN, steady_now() + Seconds(30)));
    const Descriptor closed(accept(service.listener.get(), nullptr, nullptr));
  }
  ck_assert(!reporter.flush(Seconds(0.01)));
  ASSERT_TEXT(reporter.problem(), to_string(service.address()) + ": it closed the connection");
}
