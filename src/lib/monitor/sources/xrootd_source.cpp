#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <utility>

#include "common/util/text.hpp"
#include "monitor/sources/formats.hpp"
#include "monitor/sources/samples.hpp"

#ifdef HAVE_XROOTD
#include <XrdCl/XrdClDefaultEnv.hh>
#include <XrdCl/XrdClFileSystem.hh>
#endif

namespace iogate {
namespace {

/// Tag names repeat between blocks, so a field is known by its block.
double field(const pugi::xml_node& statistics, const char* block, const char* name) {
  const pugi::xml_node node = statistics.find_child_by_attribute("stats", "id", block).child(name);
  if (node.empty()) throw Error("the statistics have no {}/{}", block, name);
  return parse_figure(node.child_value());
}

#ifdef HAVE_XROOTD

/// The library's defaults suit long copies: it would retry for minutes, and then shun the server
/// for half an hour. XRD_* variables in the environment still win.
bool shorten_client_timeouts() {
  XrdCl::Env* settings = XrdCl::DefaultEnv::GetEnv();
  settings->PutInt("ConnectionWindow", 5);
  settings->PutInt("ConnectionRetry", 1);
  settings->PutInt("StreamErrorWindow", 1);
  settings->PutInt("TimeoutResolution", 1);
  return true;
}

std::string query_stats(const std::string& url, const Poll& poll) {
  [[maybe_unused]] static const bool shortened = shorten_client_timeouts();
  const XrdCl::URL server(url);
  if (!server.IsValid()) throw Error("Url is not of the form root://host:port");
  XrdCl::Buffer link_and_protocol;
  link_and_protocol.FromString("lp");
  const double seconds = std::clamp(std::ceil((poll.deadline - steady_now()).count()), 1.0, 3600.0);
  XrdCl::Buffer* answer = nullptr;
  const XrdCl::XRootDStatus status = XrdCl::FileSystem(server).Query(
      XrdCl::QueryCode::Stats, link_and_protocol, answer, static_cast<std::uint16_t>(seconds));
  const std::unique_ptr<XrdCl::Buffer> owned(answer);
  if (!status.IsOK() || !owned) throw Error("{}", trim(status.ToStr()));
  return owned->ToString();
}

#else

std::string query_stats(const std::string& /*url*/, const Poll& /*poll*/) {
  throw Error("this iogate was built without the XRootD client library");
}

#endif

class XrootdSource : public Source {
 public:
  explicit XrootdSource(const SourceConfig& config) : config_(config), bytes_(config.rate_window) {}

  Figures read(const Poll& poll) override {
    const XrootdStats stats = parse_xrootd_stats(query_stats(config_.url, poll));
    const std::optional<XrootdStats> before = std::exchange(last_, stats);
    const Time now = steady_now();
    if (!before || before->started != stats.started || before->bytes > stats.bytes) {
      bytes_.restart(stats.bytes, now);
      throughput_.reset();
      if (before) throw Error("the server restarted");
      throw FirstSample();
    }
    // The server adds a connection's bytes only when that closes, or at each xrd.report with sync.
    // So while files are open, a counter that stands still says nothing, and the last rate holds
    // for a time.
    if (stats.bytes != before->bytes || stats.open_files == 0) {
      throughput_ = bytes_.update(stats.bytes, now);
      counted_ = now;
    } else if (throughput_ == 0 || now - counted_ > poll.stale_after) {
      throughput_.reset();
    }
    Figures figures{std::nullopt, throughput_, stats.open_files, ""};
    if (now - counted_ > poll.stale_after) figures.stale_since = counted_ + poll.stale_after;
    if (!throughput_ && config_.needs_throughput) {
      figures.problem =
          "files are open but no bytes are counted; the server needs xrd.report with sync";
    }
    return figures;
  }

 private:
  SourceConfig config_;
  std::optional<XrootdStats> last_;
  Rate bytes_;
  std::optional<double> throughput_;
  Time counted_;
};

}  // namespace

XrootdStats parse_xrootd_stats(std::string_view xml) {
  pugi::xml_document document;
  const bool parsed = document.load_buffer(xml.data(), xml.size());
  const pugi::xml_node root = document.child("statistics");
  if (!parsed || root.empty()) throw Error("the reply is not XRootD's statistics");
  const std::string_view role =
      root.find_child_by_attribute("stats", "id", "ofs").child_value("role");
  if (role.ends_with("manager") || role.ends_with("supervisor")) {
    throw Error("this is a redirector, which moves no data: give each data server a ServerName");
  }
  return {parse_figure(root.attribute("tos").value()),
          field(root, "link", "in") + field(root, "link", "out"),
          field(root, "ofs", "opr") + field(root, "ofs", "opw")};
}

std::unique_ptr<Source> make_xrootd_source(const SourceConfig& config) {
  return std::make_unique<XrootdSource>(config);
}

}  // namespace iogate
