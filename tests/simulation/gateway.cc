#include "tests/simulation/gateway.h"

#include <cstring>
#include <list>

#include "relay/delivery/consumers.h"
#include "relay/delivery/drainer.h"
#include "relay/delivery/striped_sink.h"
#include "relay/intake/push_intake.h"
#include "relay/intake/queue_intake.h"
#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "sources/mqtt/client/subscriber.h"

namespace forebay::simulation {
namespace {

// A backlog may stand still for this long while every part says that it is well.
constexpr Duration kLongestSilentStall = 90s;

std::vector<config::Source> SourcesOf(const Settings& settings) {
  std::vector<config::Source> sources;
  for (const std::string& name : settings.sources()) {
    const bool is_hub = name == settings.hub_source;
    config::Source& source = sources.emplace_back(
        config::Source{.name = name,
                       .target = {.batching = settings.batching,
                                  .max_bandwidth = settings.max_bandwidth,
                                  .data_budget = settings.data_budget},
                       .rows = {.kind = is_hub ? kHubKind : name},
                       .bad_events = settings.bad_events,
                       .drain_order = settings.drain_order,
                       .replayable = is_hub,
                       .streams = is_hub ? settings.streams : settings.stripes});
    if (settings.priorities.contains(name)) source.priority = settings.priorities.at(name);
    if (!settings.route) continue;
    source.rows.routing.routes = {{kRoute, {{.values = {{std::to_string(*settings.route)}}}}}};
    config::Source route = source;
    route.rows.route = kRoute;
    route.table = kRoute;
    source.routes = {route};
  }
  return sources;
}

std::unique_ptr<relay::Core> OpenCore(Gateway& gateway, Instant& space_due) {
  const Settings& settings = gateway.settings;
  const auto output = [&gateway](Level /*level*/, auto part, auto state, std::string_view message) {
    // Every body is a word and then a number.
    for (const char* word : {"good", "bad", "poison"}) {
      const std::size_t at = message.find(word);
      const std::string_view next =
          at < message.size() ? message.substr(at + std::strlen(word), 1) : "";
      Require(!ParseNumber(next), "no message quotes an event", word);
    }
    gateway.Say(fmt::format("{}: {}: {}", part, state, message));
  };
  auto core =
      relay::Core::Open(
          std::make_unique<testing::MemoryEngine>(gateway.disk), gateway.world.clock,
          {.space = {settings.max_size, settings.sources(), settings.drop_oldest,
                     settings.keep_delivered, [&space_due] { space_due = {}; }},
           .log = {.consumers = relay::ConsumersOf(SourcesOf(settings))},
           .output = output,
           .time = relay::TimeSources{std::to_string(gateway.boots),
                                      [&gateway] { return gateway.world.Now().time_since_epoch(); },
                                      [&gateway] { return gateway.server_time; }}})
          .value();
  core->context().ledger.lanes.AdoptRenamed(settings.sources(),
                                            {gateway.OriginOf(Input::kPartition0)});
  return core;
}

// One of several ways into the same table.
class Stripe final : public relay::Sink {
 public:
  explicit Stripe(Table& table) : table_(table) {}
  std::unique_ptr<relay::RowStream> Open(std::string descriptor) override {
    return table_.Open(std::move(descriptor));
  }

 private:
  Table& table_;
};

storage::Origin WholeHub(const Gateway& gateway) {
  storage::Origin hub = gateway.OriginOf(Input::kPartition0);
  return {hub.source, hub.kind, hub.scope};
}

}  // namespace

// All that a power cut destroys.
struct Gateway::Relay {
  Relay(Gateway& gateway, const Settings& settings)
      : core(OpenCore(gateway, space_due)),
        context(core->context(gateway.world.Below(1000))),
        committer(context, settings.min_sync_interval),
        checkpointer(context, settings.has_store ? &gateway.store : nullptr, 1s, [] {}),
        hub_intake(context, WholeHub(gateway), settings.hub, checkpointer),
        queue_intake(context, gateway.OriginOf(Input::kQueue), settings.queue, gateway.queue),
        push_intake(context, gateway.OriginOf(Input::kHttp)),
        uplink(context, "") {
    const std::vector<config::Source> sources = SourcesOf(settings);
    Require(uplink.budget().Load().ok(), "the data budget can be read");
    uplink.Configure(sources.front().target, sources);
    for (const config::Source& source : sources) {
      const std::size_t first_reader = readers.size();
      for (std::int64_t stream = 0; stream < source.streams_by_partition(); ++stream)
        readers.emplace_back(
            context.log, context.clock, reading_memory, source.routes.size(),
            [rule = settings.route] { return std::make_unique<SplitEvent>(rule); });
      for (const config::Source* to : DestinationsOf(source)) {
        const bool is_route = to != &source;
        std::vector<std::unique_ptr<relay::Sink>> stripes(source.streams /
                                                          source.streams_by_partition());
        for (auto& stripe : stripes)
          stripe = std::make_unique<Stripe>(is_route ? gateway.route_table : gateway.table);
        sinks.push_back(relay::MakeStripedSink(std::move(stripes)));
        for (std::int64_t stream = 0; stream < source.streams_by_partition(); ++stream)
          drainers.emplace_back(context, *to, readers[first_reader + stream],
                                encoders.emplace_back(gateway.world, is_route), *sinks.back(),
                                uplink, stream);
      }
    }
  }

  Instant space_due;
  Instant connect_at;
  std::unique_ptr<relay::Core> core;
  relay::Context context;
  relay::Committer committer;
  relay::Checkpointer checkpointer;
  relay::HubIntake hub_intake;
  relay::QueueIntake queue_intake;
  relay::PushIntake push_intake;
  relay::Uplink uplink;
  std::vector<std::unique_ptr<relay::Sink>> sinks;
  relay::ReadingMemory reading_memory{{.for_blocks = 256 << 10}};
  std::deque<relay::SharedReader> readers;
  std::list<Encoder> encoders;
  std::list<relay::Drainer> drainers;
  std::optional<HubConnection> connection;
  std::optional<mqtt::Subscriber> subscriber;
};

Gateway::Gateway(std::uint64_t seed, bool narrate) : world(seed), narrate_(narrate) {
  store.on_advance = [this] { auditor.CheckCheckpoints(); };
  disk.on_synced = [this](auto batch) {
    auditor.OnSynced(batch);
    Require(disk.total() <= settings.max_size, "the log stays under its cap",
            std::to_string(disk.total()));
  };
  disk.fault = [this] {
    return world.Now() < disk_fails_until ? Fail(Code::kUnavailable, "I/O error") : Ok();
  };
}

Gateway::~Gateway() = default;

relay::Context Gateway::context() { return relay_->context; }

void Gateway::Say(const std::string& text) {
  world.Trace(text);
  messages += text + '\n';
  if (narrate_) fmt::print("{:8} {}\n", Millis(world.Now().time_since_epoch() - 1h), text);
}

void Gateway::Boot() {
  ++boots;
  Restart();
}

void Gateway::Restart() {
  relay_.reset();
  server_time.reset();
  queue.Reconnect();
  queue.deletes_on_ack = settings.queue.delete_after == relay::DeleteAfter::kAck;
  disk.CutPower(world.Below(4));
  if (settings.drop_oldest) auditor.allowed_causes.insert(storage::SkipCause::kEvicted);
  stalls_.clear();
  auditor.letters_have_own_ids |=
      settings.route || settings.drain_order == config::DrainOrder::kFreshFirst;
  Say("boot");
  relay_ = std::make_unique<Relay>(*this, settings);
}

void Gateway::StartSubscriber() {
  const mqtt::Options options = {
      .version = settings.mqtt_311 ? mqtt::Version::k311 : mqtt::Version::k5,
      .keepalive = 15s,
      .logging = {{"t"}, 1min}};
  mqtt::Subscriber& subscriber =
      relay_->subscriber.emplace(relay::Port(context(), OriginOf(Input::kMqtt)), options, broker,
                                 [](const mqtt::MqttMessage& message) { return message.body; });
  Require(subscriber.Load({options.logging.topics, settings.client_id, "broker"}).ok(),
          "a source's state can be read");
}

void Gateway::ReloadSubscriber() {
  Say("reload");
  if (!relay_->subscriber) return;
  relay_->subscriber->Stop();
  for (const Instant limit = world.Now() + 10s; !relay_->subscriber->stopped(); Step())
    Require(world.Now() < limit, "a source stops in time");
  relay_->subscriber.reset();
  context().log.Commit().IgnoreError();
}

void Gateway::DisconnectHub(Instant until) {
  hub_down_until_ = until;
  if (!relay_->connection) return;
  relay_->connect_at =
      relay_->hub_intake.OnDisconnected(Fail(Code::kUnavailable, "lost the connection"));
  relay_->connection.reset();
}

storage::Origin Gateway::OriginOf(Input input) const {
  if (input == Input::kQueue) return {kQueueKind, kQueueKind, {"account", "queue"}, "0"};
  if (input == Input::kMqtt) return {kMqttKind, kMqttKind, {"", kMqttKind}, "0"};
  if (input == Input::kHttp) return {kHttpKind, kHttpKind, {"", kHttpKind}, "0"};
  return {settings.hub_source,
          kHubKind,
          {"namespace", "hub", "group"},
          input == Input::kPartition0 ? "0" : "1",
          {hub.created_at_ms}};
}

std::string Gateway::Produce(Input input, std::string body) {
  if (input == Input::kQueue) {
    queue.Put(owed.emplace_back(body));
  } else if (input == Input::kMqtt) {
    broker.Publish(owed.emplace_back(body));
  } else if (input == Input::kHttp) {
    relay_->push_intake.Offer(
        1, [&](std::size_t /*index*/) { return world.EventOf(body); },
        [this, body](const Status& status) { OnPostAnswered(body, status); });
  } else {
    Hub::Partition& partition = hub.partition(OriginOf(input).partition);
    partition.last += partition.begin <= partition.last && world.Fault(15) ? 3 : 1;
    partition.events[partition.last] = body;
  }
  return body;
}

void Gateway::OnPostAnswered(const std::string& body, const Status& status) {
  if (status.ok()) {
    Require(world.synced.contains(body), "a request is confirmed only after the sync", body);
    owed.push_back(body);
    return;
  }
  ++refused_posts;
  Require(!settings.drop_oldest || world.Now() < refusals_excused_until_,
          "under drop_oldest, intake goes on", Message(status));
}

std::int64_t Gateway::DeadLetterBytes() const {
  std::int64_t bytes = 0;
  for (const auto& [space, size] : disk.bytes)
    bytes += storage::IsDeadLetterSpace(space) ? size : 0;
  return bytes;
}

// Each part has a thread of its own, and so may miss a turn.
void Gateway::Step(Duration longest) {
  if (relay_) relay_->uplink.TallyOverhead();
  world.clock.now += longest * world.Below(100) / 100;
  if (world.Now() - 5s < disk_fails_until || disk.volume < 2 * settings.max_size ||
      DeadLetterBytes() > settings.max_size / 16)
    refusals_excused_until_ = world.Now() + 30s;
  world.DeliverWhatIsDue();
  Relay& relay = *relay_;
  if (relay.connection && relay.connection->closed()) DisconnectHub({});
  if (!relay.connection && world.Now() >= std::max(hub_down_until_, relay.connect_at)) {
    ++hub_connections;
    relay.hub_intake.OnConnected(relay.connection.emplace(world, hub, relay.hub_intake));
  }
  if (relay.connection) relay.connection->Step();
  const auto turn = [this](auto& part) {
    if (!world.OneIn(4)) part.Step();
  };
  turn(relay.hub_intake);
  turn(relay.queue_intake);
  turn(relay.push_intake);
  // As after a reload of the real relay, it waits until its last state is written.
  if (!relay.subscriber && !settings.client_id.empty() && !context().log.uncommitted().failing)
    StartSubscriber();
  broker.Step();
  for (int step = 0; relay.subscriber && step < 5 && !world.OneIn(4); ++step) {
    if (relay.subscriber->Step() > world.Now()) break;
  }
  turn(relay.committer);
  for (relay::SharedReader& reader : relay.readers) reader.Tidy();
  for (relay::Drainer& drainer : relay.drainers) {
    // It sends one request a step, and asks for the next step at once if it has more.
    for (int request = 0; request < 3 && !world.OneIn(4) && drainer.Step() <= world.Now();)
      ++request;
  }
  turn(relay.checkpointer);
  relay.context.timekeeper.Step();
  // Compacting is slow, so this thread misses more of its turns.
  if (world.Now() >= relay.space_due && world.OneIn(2))
    relay.space_due = relay.context.space.Step();
  if (!world.OneIn(8)) return;
  for (const std::string& source : settings.sources()) CheckHealthIsHonest(source);
}

void Gateway::CheckHealthIsHonest(const std::string& source) {
  std::map<storage::LaneId, storage::Sequence> positions;
  for (const storage::Lane& lane : context().log.Lanes(source)) {
    if (lane.drained()) continue;
    positions[lane.id] = lane.acked();
    for (const storage::Range& ahead : lane.AckedByAll({lane.acked() + 1, lane.durable.sequence}))
      positions[lane.id] += ahead.last - ahead.first + 1;
  }
  const bool admits_trouble =
      std::ranges::any_of(context().health.Conditions(), [&](const Condition& condition) {
        const Part& part = condition.part;
        return condition.state != State::kOk && part.stage != Part::Stage::kLakebase &&
               (part.source.empty() || part.source == source);
      });
  Stall& stall = stalls_[source];
  if (positions.empty() || positions != stall.positions || admits_trouble)
    stall = {positions, world.Now()};
  Require(world.Now() < stall.since + kLongestSilentStall, "ok means that data is moving", source);
}

void Gateway::RunFor(Duration time) {
  for (const Instant end = world.Now() + time; world.Now() < end;) Step();
}

bool Gateway::RunUntil(const std::function<bool()>& done) {
  for (const Instant end = world.Now() + 1h; world.Now() < end && !done();) Step();
  return done();
}

std::int64_t Gateway::Pending() {
  std::int64_t events = 0;
  for (const storage::Lane& lane : context().log.Lanes())
    events += context().log.reader().Pending(lane).value().events;
  return events;
}

std::vector<storage::Skip> Gateway::Losses() {
  std::vector<storage::Skip> losses;
  Require(context()
              .ledger.losses
              .ForEach([&](const storage::Skip& loss) {
                losses.push_back(loss);
                return Ok();
              })
              .ok(),
          "the loss records can be read");
  return losses;
}

}  // namespace forebay::simulation
