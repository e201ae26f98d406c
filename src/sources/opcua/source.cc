#include "sources/opcua/source.h"

#include <algorithm>

#include "base/watched_thread.h"
#include "base/worker.h"
#include "sources/opcua/network_server.h"
#include "sources/opcua/subscriber.h"
#include "sources/tags/tag_rows.h"

namespace forebay::opcua {
namespace {

// Gives a Subscriber its thread and the real server.
class OpcUaSource final : public relay::Source {
 public:
  OpcUaSource(const relay::Port& port, const config::Source& source, Memory memory)
      : server_(NetworkServer::Make(source, NetworkServer::Sessions::kKept)),
        subscriber_(port, source.as<Options>(), *server_, std::move(memory), tags::NewRunId()),
        watch_(port.WatchForSilence("the server has not answered", stepping_since_)),
        thread_([this] { Run(); }) {}
  ~OpcUaSource() override { StopIntake(); }

  void Wake() override { wake_.Notify(); }
  void StopIntake() override {
    // A login that is cut short would cost the session.
    server_->CancelAt(Now() + 2s);
    stopping_ = true;
    wake_.Notify();
  }

 private:
  void Run() {
    // Nothing can end the library's wait, and only a stop needs to.
    constexpr Duration kLongestListen = 200ms;
    WatchedThread watched("opcua");
    while (true) {
      if (stopping_) subscriber_.Stop();
      stepping_since_ = Now();
      const Instant next = subscriber_.Step();
      stepping_since_ = kNever;
      if (subscriber_.stopped()) return;
      watched.CheckIn(next);
      if (subscriber_.listening() && !stopping_) {
        server_->Listen(std::min(next, Now() + kLongestListen) - Now());
      } else {
        wake_.WaitUntil(next);
      }
    }
  }

  const std::unique_ptr<NetworkServer> server_;
  Subscriber subscriber_;
  Signal wake_;
  std::atomic<bool> stopping_ = false;
  std::atomic<Instant> stepping_since_ = kNever;
  const Health::Watch watch_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  Memory memory(services.port.state());
  RETURN_IF_ERROR(memory.Load());
  return std::make_unique<OpcUaSource>(services.port, source, std::move(memory));
}

bool Continues(const config::Source& source, const relay::SourceState& state) {
  const auto& options = source.as<Options>();
  Memory memory(state);
  if (!memory.Load().ok() || memory.subscription().endpoint != options.endpoint) return false;
  std::set<std::string_view> nodes;
  for (const Tag& tag : *options.tags) nodes.insert(tag.node_text);
  return std::ranges::all_of(memory.items(), [&](const Item& item) {
    return item.node_text.empty() || nodes.contains(item.node_text);
  });
}

}  // namespace forebay::opcua
