// One relay on a simulated disk, between a simulated hub, queue, broker, sender, table and
// checkpoint store. It runs the state machines that ship, on one thread and a manual clock. Every
// Step checks the promises that must hold at all times, and throws std::runtime_error if one is
// broken.
#pragma once

#include <array>

#include "base/server_time.h"
#include "config/config.h"
#include "relay/ledger/ledger.h"
#include "relay/space/space_manager.h"
#include "tests/simulation/auditor.h"
#include "tests/simulation/broker.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {

struct Settings {
  bool has_store = true;
  std::int64_t max_size = 1 << 30;
  bool drop_oldest = false;
  Duration keep_delivered{};
  Duration min_sync_interval{};
  std::string hub_source = kHubKind;  // the other sources are always named after their kinds
  std::int64_t streams = 1;           // of the hub
  relay::HubOptions hub{.on_gap = relay::OnGap::kContinue,
                        .max_batch_size = 5,
                        .poll_timeout = 300ms,
                        .prefetch_count = 20,
                        .partition_refresh = 10s};
  relay::QueueOptions queue{
      .batch_size = 5, .visibility_timeout = 20s, .max_in_flight = 30, .operation_timeout = 9s};
  config::Batching batching{.ack_timeout = 10s, .max_retry_pause = 3s};
  config::BadEvents bad_events;
  RouteRule route;  // of every source
  config::DrainOrder drain_order = config::DrainOrder::kOldestFirst;
  std::map<std::string, std::int64_t> priorities;  // by source, where it is not the usual one
  std::int64_t stripes = 1;                        // the streams of the other sources
  std::int64_t max_bandwidth = 0;
  config::DataBudget data_budget;

  std::string client_id;  // at the broker; empty for no MQTT source
  bool mqtt_311 = false;

  std::vector<std::string> sources() const {
    std::vector<std::string> names = {hub_source, kQueueKind, kHttpKind};
    if (!client_id.empty()) names.push_back(kMqttKind);
    return names;
  }
};

enum class Input { kPartition0, kPartition1, kQueue, kHttp, kMqtt };
// Those that every gateway has.
inline constexpr std::array<Input, 4> kInputs = {Input::kPartition0, Input::kPartition1,
                                                 Input::kQueue, Input::kHttp};

class Gateway {
 public:
  // The relay does not run until Boot. With `narrate`, its messages are printed.
  explicit Gateway(std::uint64_t seed = 0, bool narrate = false);
  ~Gateway();

  // Cuts the power if the relay is running, and starts it with the present `settings`.
  void Boot();
  // The same, but only the relay is killed, and the machine runs on.
  void Restart();
  // Stops the MQTT source, as a reload does, and starts it with the present `settings`.
  void ReloadSubscriber();
  void DisconnectHub(Instant until);
  // Lets up to `longest` pass, and gives each part its turn.
  void Step(Duration longest = 300ms);
  void RunFor(Duration time);
  // False if `done` does not hold within an hour of simulated time.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done);

  // Returns `body`.
  std::string Produce(Input input, std::string body);

  relay::Context context();
  storage::Origin OriginOf(Input input) const;
  std::int64_t Pending();
  std::vector<storage::Skip> Losses();
  std::int64_t DeadLetterBytes() const;
  bool Printed(const std::string& text) const { return messages.find(text) != std::string::npos; }
  void Say(const std::string& text);

  World world;
  Settings settings;
  testing::MemoryDisk disk;
  Hub hub;
  Queue queue{world};
  Broker broker{world};
  Table table{world};
  Table route_table{world};
  Store store{world};
  Auditor auditor{world, hub, store};

  Instant disk_fails_until;
  int boots = 0;
  std::optional<ServerTime> server_time;  // as the running relay has heard it
  std::vector<std::string> owed;          // queued, published, or confirmed to the sender
  int refused_posts = 0;
  int hub_connections = 0;
  std::string messages;

 private:
  struct Relay;
  // How long a source's backlog has stood still.
  struct Stall {
    std::map<storage::LaneId, storage::Sequence> positions;
    Instant since;
  };

  void StartSubscriber();
  void OnPostAnswered(const std::string& body, const Status& status);
  void CheckHealthIsHonest(const std::string& source);

  const bool narrate_;
  Instant hub_down_until_;
  Instant refusals_excused_until_;
  std::map<std::string, Stall> stalls_;
  std::unique_ptr<Relay> relay_;
};

}  // namespace forebay::simulation
