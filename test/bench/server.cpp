#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "chunk.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "trial.hpp"

namespace iogate::bench {
namespace {

using Id = sim::Storage::Id;

constexpr Seconds kPublishInterval{0.1};

struct Client {
  Descriptor socket;
  /// Its first line, until that is whole.
  std::optional<std::string> line{""};
  /// Set if it stands for a running job.
  const sim::Job* job = nullptr;
  /// Set if it copies. The run time is what is left.
  std::optional<sim::Activity> copy{};
  int chunks_wanted = 0;
  bool is_on_storage = false;
};

sim::SensorSpec sensor_of(const sim::Scenario& scenario) {
  sim::SensorSpec sensor = scenario.sensor;
  sensor.window = std::max(sensor.window, scenario.config.poll_interval);
  return sensor;
}

std::size_t index_in(std::string_view word, std::size_t count) {
  const double number = parse_number(word).value_or(-1);
  if (number < 0 || number >= static_cast<double>(count))
    throw Error("there is no job or phase '{}'", printable(word));
  return static_cast<std::size_t>(number);
}

class Server {
 public:
  Server(const Trial& trial, const ServerOptions& options)
      : trial_(trial),
        options_(options),
        jobs_(trial.scenario.workload.jobs),
        storage_(trial.scenario.storage),
        sensor_(sensor_of(trial.scenario), trial.scenario.seed),
        listener_(socket(AF_INET, SOCK_STREAM, 0)) {
    const int on = 1;
    setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const sockaddr_in address{AF_INET, htons(options.port), {htonl(INADDR_ANY)}, {}};
    if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0) {
      throw Error("cannot listen on port {}: {}", options.port, errno_text());
    }
  }

  Json run() {
    for (Time publish_at = steady_now(); ended_ < jobs_.size();) {
      if (steady_now() >= publish_at) {
        publish();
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
                         {"longest_wait", longest_wait_.count()},
                         {"bytes", bytes_}});
  }

 private:
  void publish() {
    Observation seen{0, 0, 0, {}};
    if (began_) seen = sensor_.read(storage_);
    const Json figures = Json::object({{"load", seen.load},
                                       {"throughput", seen.throughput.value_or(0)},
                                       {"streams", seen.streams}});
    replace_file(options_.monitor_file, figures.dump(), 0644);
  }

  void handle_events(Time until) {
    std::vector<pollfd> sockets{{listener_.get(), POLLIN, 0}};
    for (const auto& [id, client] : clients_) sockets.push_back({client.socket.get(), POLLIN, 0});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - steady_now());
    poll(sockets.data(), sockets.size(), std::max(static_cast<int>(wait.count()), 0));
    if (began_) advance(steady_now() - *began_);
    auto socket = sockets.begin();
    for (auto at = clients_.begin(); at != clients_.end();) {
      const bool has_left = (++socket)->revents != 0 && !receive(at->second);
      if (has_left && at->second.job != nullptr) ++ended_;
      at = has_left ? clients_.erase(at) : std::next(at);
    }
    serve_copies();
    if (sockets[0].revents != 0) {
      clients_[++last_id_].socket.reset(accept(listener_.get(), nullptr, nullptr));
    }
  }

  /// Event by event, so that a chunk begins at the very moment that the one before it ends.
  void advance(Seconds now) {
    for (bool is_there = false; !is_there;) {
      const Seconds next = std::min(storage_.next_event().value_or(now), now);
      if (is_overloaded()) overloaded_ += next - storage_.now();
      for (const Id id : storage_.advance(next)) send_chunk(clients_.at(id));
      serve_copies();
      is_there = next == now;
    }
  }

  void send_chunk(Client& client) {
    client.is_on_storage = false;
    const bool is_last = client.copy.value().runtime <= Seconds(0);
    if (is_last) client.copy.reset();
    const std::string chunk(kChunkBytes, is_last ? kLastChunk : '\0');
    if (!write_all(client.socket.get(), chunk)) throw Error("a copy has died");
    bytes_ += kChunkBytes;
  }

  /// The clients are in their order of arrival.
  void serve_copies() {
    int served = 0;
    for (auto& [id, client] : clients_) {
      if (!client.copy) continue;
      if (++served > options_.queue_length.value_or(served)) return;
      if (client.is_on_storage || client.chunks_wanted == 0) continue;
      sim::Activity chunk = *client.copy;
      chunk.runtime = std::min(chunk.runtime, Seconds(kChunkSeconds));
      if (chunk.file != 0) chunk.file_read = chunk.runtime;
      client.copy->runtime -= chunk.runtime;
      --client.chunks_wanted;
      client.is_on_storage = true;
      storage_.begin(id, chunk);
    }
  }

  /// By the simulator's measure, which here also applies to the readers of one file.
  bool is_overloaded() {
    const std::optional<sim::Curve>& file_curve = storage_.spec().file_curve;
    double streams = storage_.streams();
    for (const auto& [id, client] : clients_) {
      if (client.job == nullptr) continue;
      if (!trial_.modelled) streams += client.job->activity.demand();
      const int readers = storage_.readers(client.job->activity.file);
      if (file_curve && readers > sim::Storage::kOverload * file_curve->optimum()) return true;
    }
    return streams > sim::Storage::kOverload * storage_.optimum();
  }

  /// False once the client has hung up.
  bool receive(Client& client) {
    std::array<char, 64> bytes{};
    const ssize_t size = read(client.socket.get(), bytes.data(), bytes.size());
    if (size <= 0 && client.copy) throw Error("a copy has died");
    for (const char byte : std::string_view(bytes.data(), std::max<ssize_t>(size, 0))) {
      if (client.job != nullptr) throw Error("job {} failed", client.job - jobs_.data());
      if (!client.line) {
        ++client.chunks_wanted;
      } else if (byte == '\n') {
        take_request(client, std::exchange(client.line, std::nullopt).value());
      } else {
        *client.line += byte;
      }
    }
    return size > 0;
  }

  void take_request(Client& client, const std::string& line) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (line == "start") {
      began_ = steady_now();
    } else if (began_ && words.size() == 2 && words[0] == "job") {
      client.job = &jobs_[index_in(words[1], jobs_.size())];
      longest_wait_ = storage_.now();
    } else if (began_ && words.size() == 3 && words[0] == "copy") {
      const std::vector<sim::Activity> phases = phases_of(jobs_[index_in(words[1], jobs_.size())]);
      client.copy = phases[index_in(words[2], phases.size())];
    } else {
      throw Error("unexpected request '{}'", printable(line));
    }
  }

  const Trial& trial_;
  const ServerOptions& options_;
  const std::vector<sim::Job>& jobs_;
  sim::Storage storage_;
  sim::Sensor sensor_;
  Descriptor listener_;
  std::map<Id, Client> clients_;
  Id last_id_ = 0;
  /// All jobs are submitted at this moment, so the last to start has waited longest.
  std::optional<Time> began_;
  std::size_t ended_ = 0;
  std::size_t bytes_ = 0;
  Seconds overloaded_{0};
  Seconds longest_wait_{0};
};

}  // namespace

Json serve(const Trial& trial, const ServerOptions& options) {
  return Server(trial, options).run();
}

}  // namespace iogate::bench
