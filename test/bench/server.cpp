#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "trial.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace iogate::bench {
namespace {

constexpr Seconds kPublishInterval{0.1};

struct Client {
  Descriptor socket;
  std::string line{};
  std::optional<sim::Storage::Id> job{};
};

sim::SensorSpec sensor_of(const sim::Scenario& scenario) {
  sim::SensorSpec sensor = scenario.sensor;
  sensor.window = std::max(sensor.window, scenario.config.poll_interval);
  return sensor;
}

class Server {
 public:
  Server(const Trial& trial, std::uint16_t port)
      : trial_(trial),
        jobs_(trial.scenario.workload.jobs),
        storage_(trial.scenario.storage),
        sensor_(sensor_of(trial.scenario), trial.scenario.seed),
        listener_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0) {
      throw Error("cannot listen on port {}: {}", port, errno_text());
    }
  }

  Json run(const std::string& monitor_file) {
    for (Time publish_at = steady_now(); ended_ < jobs_.size();) {
      if (steady_now() >= publish_at) {
        publish(monitor_file);
        publish_at = steady_now() + kPublishInterval;
      }
      Time until = publish_at;
      if (const auto event = storage_.next_event(); event && began_) {
        until = std::min(until, *began_ + *event);
      }
      handle_events(until);
    }
    Seconds work{0};
    for (const sim::Job& job : jobs_) work += job.activity.runtime * job.cpus;
    return Json::object({{"makespan", storage_.now().count()},
                         {"overloaded", overloaded_.count()},
                         {"cpu_use", work / storage_.now() / trial_.scenario.cluster.cores},
                         {"longest_wait", longest_wait_.count()}});
  }

 private:
  void publish(const std::string& path) {
    Observation seen{0, 0, 0, {}};
    if (began_) seen = sensor_.read(storage_);
    const Json figures = Json::object({{"load", seen.load},
                                       {"throughput", seen.throughput.value_or(0)},
                                       {"streams", seen.streams}});
    replace_file(path, figures.dump(), 0644);
  }

  void handle_events(Time until) {
    std::vector<pollfd> sockets{{listener_.get(), POLLIN, 0}};
    for (const Client& client : clients_) sockets.push_back({client.socket.get(), POLLIN, 0});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - steady_now());
    poll(sockets.data(), sockets.size(), std::max(static_cast<int>(wait.count()), 0));
    const std::vector<sim::Storage::Id> finished = advance();
    auto socket = sockets.begin();
    clients_.remove_if([&](Client& client) {
      const bool hung_up = (++socket)->revents != 0 && !receive(client);
      const bool done = std::count(finished.begin(), finished.end(), client.job) > 0;
      if (hung_up && client.job && trial_.modelled) throw Error("job {} died", *client.job);
      if ((hung_up || done) && client.job) ++ended_;
      return hung_up || done;
    });
    if (sockets[0].revents != 0) {
      clients_.emplace_back().socket.reset(accept(listener_.get(), nullptr, nullptr));
    }
  }

  std::vector<sim::Storage::Id> advance() {
    if (!began_) return {};
    const Seconds now = steady_now() - *began_;
    if (is_overloaded()) overloaded_ += now - storage_.now();
    return storage_.advance(now);
  }

  /// By the simulator's measure, which here also applies to the readers of one file.
  bool is_overloaded() {
    const std::optional<sim::Curve>& file_curve = storage_.spec().file_curve;
    double streams = trial_.modelled ? storage_.streams() : 0;
    for (const Client& client : clients_) {
      if (!client.job) continue;
      const sim::Activity& activity = jobs_[*client.job].activity;
      if (!trial_.modelled) streams += activity.demand();
      const int readers = storage_.readers(activity.file);
      if (file_curve && readers > sim::Storage::kOverload * file_curve->optimum()) return true;
    }
    return streams > sim::Storage::kOverload * storage_.optimum();
  }

  /// False once the client has hung up.
  bool receive(Client& client) {
    std::array<char, 64> bytes{};
    const ssize_t size = read(client.socket.get(), bytes.data(), bytes.size());
    if (size <= 0) return false;
    client.line.append(bytes.data(), size);
    if (!client.line.ends_with('\n')) return true;
    if (client.job) throw Error("job {} failed", *client.job);
    if (client.line == "start\n") {
      began_ = steady_now();
      return true;
    }
    const std::optional<double> number = parse_number(trim(client.line));
    if (!began_ || !number || *number < 0 || *number >= static_cast<double>(jobs_.size())) {
      throw Error("unexpected request '{}'", printable(client.line));
    }
    client.job = static_cast<sim::Storage::Id>(*number);
    longest_wait_ = storage_.now();
    if (trial_.modelled) storage_.begin(*client.job, jobs_[*client.job].activity);
    return true;
  }

  const Trial& trial_;
  const std::vector<sim::Job>& jobs_;
  sim::Storage storage_;
  sim::Sensor sensor_;
  Descriptor listener_;
  std::list<Client> clients_;
  /// All jobs are submitted at this moment, so the last to start has waited longest.
  std::optional<Time> began_;
  std::size_t ended_ = 0;
  Seconds overloaded_{0};
  Seconds longest_wait_{0};
};

}  // namespace

Json serve(const Trial& trial, std::uint16_t port, const std::string& monitor_file) {
  return Server(trial, port).run(monitor_file);
}

}  // namespace iogate::bench
