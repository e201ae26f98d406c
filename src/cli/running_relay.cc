#include "cli/running_relay.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <shared_mutex>

#include "base/crypto.h"
#include "base/worker.h"
#include "control/socket.h"
#include "lakebase/store.h"
#include "relay/checkpointer.h"
#include "relay/drainer.h"
#include "relay/log_keeper.h"
#include "rows/encoder.h"
#include "sources/eventhubs/source.h"
#include "sources/http/source.h"
#include "sources/queue/source.h"
#include "storage/rocks_engine.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::cli {
namespace {

constexpr Duration kLastCheckpoint = 5s;

// Lets one thread ask another to finish, and wait for it.
class Ending {
 public:
  void Request() { requested_ = true; }
  bool requested() const { return requested_; }
  void Done() {
    done_ = true;
    signal_.Notify();
  }
  bool WaitUntil(Instant deadline) {
    if (!done_) signal_.WaitUntil(deadline);
    return done_;
  }

 private:
  std::atomic<bool> requested_ = false;
  std::atomic<bool> done_ = false;
  Signal signal_;
};

// From the log to one source's table.
struct Delivery {
  Delivery(const relay::Context& context, const config::Source& source,
           const std::filesystem::path& log_folder)
      : catalog(source.rows.takes_columns_from_table()
                    ? zerobus::WatchColumns(log_folder, source, context.health,
                                            [this] { wake.Notify(); })
                    : nullptr),
        encoder(rows::MakeEncoder(source, context.health, context.clock, catalog.get())),
        sink(zerobus::MakeSink(source.target, source.table, [this] { wake.Notify(); })),
        drainer(context, source, *encoder, *sink) {}

  Instant Step() {
    if (ending.requested()) drainer.Stop();
    const Instant next = drainer.Step();
    if (drainer.stopped()) ending.Done();
    return next;
  }

  Signal wake;
  Ending ending;
  std::unique_ptr<relay::Catalog> catalog;
  std::unique_ptr<relay::RowEncoder> encoder;
  std::unique_ptr<relay::Sink> sink;
  relay::Drainer drainer;
  std::optional<Worker> worker;
};

class Assembly final : public RunningRelay {
 public:
  Assembly(config::Config config, std::function<void(const Status&)> on_damage)
      : config_(std::move(config)), on_damage_(std::move(on_damage)) {}

  ~Assembly() override {
    cut_lakebase_.request_stop();
    DestroySources();
    control_.reset();
    workers_.clear();
    for (Delivery& delivery : deliveries_) delivery.worker.reset();
  }

  Status Start() {
    std::vector<std::string> names;
    names.reserve(config_.sources.size());
    for (const config::Source& source : config_.sources) names.push_back(source.name);
    RETURN_IF_ERROR(OpenLog(names));
    ReportStranded(names);
    const auto context = [this] {
      return relay::Context{*log_, SystemClock(), health_, halts_, RandomSeed()};
    };
    for (const config::Source& source : config_.sources) {
      deliveries_.emplace_back(context(), source, config_.wal.path);
    }
    if (config_.lakebase) {
      store_ = lakebase::MakeStore(*config_.lakebase, log_->id(), cut_lakebase_.get_token());
    }
    checkpointer_ = std::make_unique<relay::Checkpointer>(
        context(), store_.get(), config_.lakebase ? config_.lakebase->checkpoint_interval : 1s,
        [this] {
          checkpoint_wake_.Notify();
          WakeSources();
        });

    workers_.emplace_back(
        "commit", commit_wake_, [committer = relay::Committer(context())]() mutable {
          std::this_thread::sleep_until(std::min(committer.resting_until(), Now() + 10ms));
          return committer.Step();
        });
    workers_.emplace_back(
        "janitor", janitor_wake_,
        [janitor = relay::Janitor(context(), names)]() mutable { return janitor.Step(); });
    workers_.emplace_back("checkpoint", checkpoint_wake_, [this] { return Checkpoint(); });
    for (Delivery& delivery : deliveries_) {
      delivery.worker.emplace("drain", delivery.wake, [&delivery] { return delivery.Step(); });
    }
    for (const config::Source& source : config_.sources) {
      ASSIGN_OR_RETURN(auto started, StartSource(context(), source));
      const std::unique_lock lock(sources_mutex_);
      sources_.push_back(std::move(started));
    }
    // On a full volume even a socket may not fit, and the backlog must drain all the same.
    auto control = control::Server::Start(config_.wal.path, *log_);
    if (!control.ok()) health_.Trouble("commands", control.status());
    if (control.ok()) control_ = *std::move(control);
    return Ok();
  }

  Status Stop(Duration for_acks) override {
    const Instant deadline = Now() + for_acks;
    for (const auto& source : sources_) source->StopIntake();
    for (Delivery& delivery : deliveries_) {
      delivery.ending.Request();
      delivery.wake.Notify();
    }
    for (Delivery& delivery : deliveries_) {
      if (!delivery.ending.WaitUntil(deadline)) {
        health_.Note(Level::kWarning, "relay",
                     "some acks did not come; those rows stay in the log");
      }
    }
    RETURN_IF_ERROR(log_->Commit(storage::Sync::kYes));
    last_checkpoint_.Request();
    checkpoint_wake_.Notify();
    if (!last_checkpoint_.WaitUntil(Now() + kLastCheckpoint) || !checkpointed_) {
      health_.Note(Level::kWarning, "relay",
                   "Lakebase is behind, and catches up at the next start");
    }
    DestroySources();
    return log_->Commit(storage::Sync::kYes);
  }

 private:
  Status OpenLog(const std::vector<std::string>& sources) {
    const config::Wal& wal = config_.wal;
    std::set<std::string> hubs;
    for (const config::Source& source : config_.sources) {
      if (source.rows.kind == config::kEventHubsKind) hubs.insert(source.name);
    }
    auto engine = storage::OpenRocksEngine({wal.path, wal.max_size});
    if (!engine.ok()) return Within("cannot open the log in " + wal.path.string(), engine.status());
    ASSIGN_OR_RETURN(
        log_, storage::Log::Open(*std::move(engine),
                                 {.max_size = wal.max_size,
                                  .sources = sources,
                                  .replayable = hubs,
                                  .drop_oldest = wal.when_full == config::WhenFull::kDropOldest,
                                  .id_if_new = RandomUuid(),
                                  .on_staged = [this] { commit_wake_.Notify(); },
                                  .on_committed = [this] { OnCommitted(); },
                                  .on_damage = on_damage_}));
    return Ok();
  }

  Result<std::unique_ptr<relay::Source>> StartSource(const relay::Context& context,
                                                     const config::Source& source) {
    if (const auto* queue = std::get_if<config::Queue>(&source.input)) {
      return queue::StartSource(context, source.name, *queue);
    }
    if (const auto* http = std::get_if<config::Http>(&source.input)) {
      return http::StartSource(context, source.name, *http);
    }
    return eventhubs::StartSource(context, source.name, std::get<config::EventHubs>(source.input),
                                  *checkpointer_);
  }

  void ReportStranded(const std::vector<std::string>& sources) {
    for (const storage::Lane& lane : log_->Lanes()) {
      if (lane.drained() || std::ranges::count(sources, lane.origin.source) > 0) continue;
      health_.Trouble(relay::SourceName(lane.origin.source),
                      Fail(Code::kFailedPrecondition,
                           "its backlog is stranded, since the config has no such source. It is "
                           "kept, and drains once a source has this name again"));
    }
  }

  Instant Checkpoint() {
    if (!last_checkpoint_.requested()) return checkpointer_->Step();
    checkpointed_ = checkpointer_->Flush().ok();
    last_checkpoint_.Done();
    return kNever;
  }

  void OnCommitted() {
    for (Delivery& delivery : deliveries_) delivery.wake.Notify();
    WakeSources();
  }

  void WakeSources() {
    const std::shared_lock lock(sources_mutex_);
    for (const auto& source : sources_) source->Wake();
  }

  void DestroySources() {
    std::vector<std::unique_ptr<relay::Source>> leaving;
    const std::unique_lock lock(sources_mutex_);
    leaving.swap(sources_);
  }

  const config::Config config_;
  const std::function<void(const Status&)> on_damage_;
  Health health_;
  relay::Halts halts_;
  Signal commit_wake_;
  Signal janitor_wake_;
  Signal checkpoint_wake_;
  std::unique_ptr<storage::Log> log_;

  std::stop_source cut_lakebase_;
  std::unique_ptr<relay::CheckpointStore> store_;
  std::unique_ptr<relay::Checkpointer> checkpointer_;
  Ending last_checkpoint_;
  std::atomic<bool> checkpointed_ = false;

  std::list<Delivery> deliveries_;  // fixed before any thread starts
  std::shared_mutex sources_mutex_;
  std::vector<std::unique_ptr<relay::Source>> sources_;  // changed by the main thread only
  std::list<Worker> workers_;
  std::unique_ptr<control::Server> control_;
};

}  // namespace

Result<std::unique_ptr<RunningRelay>> RunningRelay::Start(
    const config::Config& config, std::function<void(const Status&)> on_damage) {
  auto relay = std::make_unique<Assembly>(config, std::move(on_damage));
  RETURN_IF_ERROR(relay->Start());
  return relay;
}

}  // namespace forebay::cli
