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
#include "relay/give_up.h"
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
      : name(source.name),
        catalog(source.rows.takes_columns_from_table()
                    ? zerobus::WatchColumns(log_folder, source, context.health,
                                            [this] { wake.Notify(); })
                    : nullptr),
        encoder(rows::MakeEncoder(context, source, catalog.get())),
        sink(zerobus::MakeSink(source.target, source.table, [this] { wake.Notify(); })),
        drainer(context, source, *encoder, *sink) {}

  Instant Step() {
    const std::scoped_lock lock(turn);
    if (ending.requested()) drainer.Stop();
    const Instant next = drainer.Step();
    if (drainer.stopped()) ending.Done();
    return next;
  }

  const std::string name;
  std::mutex turn;  // a command takes the drainer between two steps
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
  Assembly(config::Config config, std::function<void(const Status&)> on_damage,
           admin::Server* admin)
      : config_(std::move(config)), on_damage_(std::move(on_damage)), admin_(admin) {}

  ~Assembly() override {
    if (admin_ != nullptr) admin_->Show(nullptr);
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
    ReportStranded();
    const auto context = [this] {
      return relay::Context{*log_, SystemClock(), health_, board_, RandomSeed()};
    };
    for (const config::Source& source : config_.sources) {
      deliveries_.emplace_back(context(), source, config_.wal.path);
    }
    monitor_.emplace(context(),
                     admin::Monitor::Setting{config_.sources, config_.lakebase.has_value()});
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
    OpenToOperators();
    return Ok();
  }

  Status Stop(Duration for_acks) override {
    const Instant deadline = Now() + for_acks;
    if (admin_ != nullptr) admin_->Show(nullptr);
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
                                  .keep_delivered_us = Micros(wal.keep_delivered),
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

  void OpenToOperators() {
    monitor_->Step();
    workers_.emplace_back("monitor", monitor_wake_, [this] {
      ReportStranded();
      return monitor_->Step();
    });
    if (admin_ != nullptr) admin_->Show(&*monitor_);
    auto control = control::Server::Start(
        config_.wal.path, {*log_, [this] { return admin::ToJson(monitor_->Look()); },
                           std::bind_front(&Assembly::Drop, this)});
    // On a full volume even a socket may not fit, and the backlog must drain all the same.
    if (!control.ok()) health_.Trouble({Part::Stage::kLog, "", "commands"}, control.status());
    if (control.ok()) control_ = *std::move(control);
  }

  control::Losses Drop(storage::Lane lane, storage::Sequence through, const std::string& cause) {
    const auto delivery = std::ranges::find(deliveries_, lane.origin.source, &Delivery::name);
    if (delivery == deliveries_.end()) {
      return relay::GiveUp(*log_, lane, through, cause, SystemClock().WallMicros());
    }
    const std::scoped_lock lock(delivery->turn);
    delivery->wake.Notify();
    return delivery->drainer.Drop(lane.id, through, cause);
  }

  void ReportStranded() {
    std::map<std::string, bool> stranded;
    for (const std::string& name : stranded_) stranded[name] = false;
    for (const storage::Lane& lane : log_->Lanes()) {
      const std::string& name = lane.origin.source;
      if (std::ranges::count(config_.sources, name, &config::Source::name) > 0) continue;
      if (!lane.drained()) stranded[name] = true;
    }
    for (const auto& [name, still] : stranded) {
      if (!still) {
        stranded_.erase(name);
        health_.Forget(relay::SourcePart(name));
      } else if (stranded_.insert(name).second) {
        health_.Trouble(relay::SourcePart(name),
                        Fail(Code::kFailedPrecondition,
                             "its backlog is stranded, since the config has no such source. It "
                             "drains once a source has this name again; `forebay wal drop "
                             "--stranded` gives it up"));
      }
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
  admin::Server* const admin_;
  Health health_;
  std::set<std::string> stranded_;  // for the monitor's thread
  relay::Board board_;
  Signal commit_wake_;
  Signal janitor_wake_;
  Signal checkpoint_wake_;
  Signal monitor_wake_;
  std::unique_ptr<storage::Log> log_;

  std::optional<admin::Monitor> monitor_;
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
    const config::Config& config, std::function<void(const Status&)> on_damage,
    admin::Server* admin) {
  auto relay = std::make_unique<Assembly>(config, std::move(on_damage), admin);
  RETURN_IF_ERROR(relay->Start());
  return relay;
}

}  // namespace forebay::cli
