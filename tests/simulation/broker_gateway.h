// The relay as a broker, on a simulated disk, with connections that a test writes bytes to.
#pragma once

#include "sources/mqtt/broker/options.h"
#include "tests/simulation/world.h"
#include "tests/support/memory_engine.h"

namespace forebay::relay {
struct SourceCounters;
}

namespace forebay::simulation {

class BrokerGateway {
 public:
  // A client's end of one connection.
  struct Line {
    // Nothing if no whole packet has come.
    std::optional<std::string> TakePacket();

    std::string unread;    // by the broker
    std::string received;  // from the broker
    bool reads = true;     // false for a client that has stalled
    bool is_cut = false;   // by the client; what it has written still arrives
    bool is_closed = false;
    std::string certified_name;
  };
  // A message that has been synced.
  struct Stored {
    std::string topic;
    std::string body;
    std::string client_id;
    std::string user;
  };

  explicit BrokerGateway(std::uint64_t seed = 0, bool narrate = false);
  ~BrokerGateway();

  // Cuts the power if the relay is running, and starts it.
  void Boot();
  // Applies the present `options`.
  void Reload();
  std::shared_ptr<Line> Dial();
  // Moves bytes and steps the broker, but commits nothing.
  void Serve();
  void Commit();
  // Serves and commits, with no time passing but for the committer's rests.
  void Settle();
  void RunFor(Duration time);
  void FillVolume(bool full);

  bool IsFine() const;
  relay::SourceCounters counters() const;
  std::vector<std::string> Bodies() const;

  World world;
  testing::MemoryDisk disk;
  mqtt::broker::Options options{.listen = {"127.0.0.1", 1883}, .logging = {{"plant/#"}, 1min}};
  std::int64_t log_size = 1 << 30;
  std::size_t most_connections = 2048;
  Instant disk_fails_until;

  std::vector<Stored> stored;
  std::set<std::string> losses;

 private:
  struct Relay;
  void OnSynced(std::span<const storage::Mutation> batch);

  const bool narrate_;
  std::unique_ptr<Relay> relay_;
};

// A packet from a script such as `30 "a/b" {} 'body'`. The first byte is followed by the length of
// the rest. "Text" has a length of two bytes before it, 'text' has none, and {properties} have
// their own. All else is hexadecimal.
std::string Packet(const std::string& script);

}  // namespace forebay::simulation
