#include "app/running_relay.h"

#include <unistd.h>

#include <list>

#include "app/delivery_threads.h"
#include "app/registry.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/socket.h"
#include "lakebase/store.h"
#include "relay/checkpoint/checkpointer.h"
#include "relay/delivery/consumers.h"
#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::app {
namespace {

constexpr Duration kLastCheckpoint = 5s;

// The host's name is there for whoever reads Lakebase's tables.
std::string NameOfThisRun() {
  std::array<char, 65> host{};
  ::gethostname(host.data(), host.size() - 1);
  return Printable(host.data()) + "/" + RandomUuid();
}

class Assembly final : public RunningRelay {
 public:
  Assembly(config::Config config, admin::Server* admin)
      : config_(std::move(config)), admin_(admin) {}

  ~Assembly() override {
    if (admin_ != nullptr) admin_->Show(nullptr);
    cut_lakebase_.request_stop();
    DestroySources();
    control_.reset();
    workers_.clear();
    for (DeliveryThreads& delivery : deliveries_) delivery.Join();
  }

  Status Start(std::function<void(const Status&)> on_damage) {
    RETURN_IF_ERROR(OpenLog(std::move(on_damage)));
    AdoptRenamedSources();
    monitor_.emplace(context(),
                     admin::Monitor::Setting{config_.sources, config_.lakebase.has_value()});
    for (const config::Source& source : config_.sources) {
      for (const config::Source* to : DestinationsOf(source))
        deliveries_.emplace_back(context(), *to, config_.wal.path, ThrottleOf(to->target));
    }
    PrepareCheckpoints();
    StartWorkers();
    for (const config::Source& source : config_.sources) {
      ASSIGN_OR_RETURN(
          auto started,
          KindOf(source).start(
              {context(), *checkpointer_, OwnershipOf(source.name), config_.sources}, source));
      const WriterLock lock(sources_mutex_);
      sources_.push_back(std::move(started));
    }
    OpenToOperators();
    return Ok();
  }

  Status ReloadCertificates() override {
    Status status;
    const ReaderLock lock(sources_mutex_);
    for (const auto& source : sources_) status.Update(source->ReloadCertificate());
    return status;
  }

  Status Stop(Duration for_acks) override {
    const Instant deadline = Now() + for_acks;
    if (admin_ != nullptr) admin_->Show(nullptr);
    HandOver(Now() + for_acks / 2);
    StopIntake();
    for (DeliveryThreads& delivery : deliveries_) delivery.Stop();
    for (DeliveryThreads& delivery : deliveries_) {
      if (delivery.WaitUntil(deadline)) continue;
      context().health.Note(Level::kWarning, "relay",
                            "some acks did not come; those rows stay in the log");
    }
    RETURN_IF_ERROR(context().log.Commit(storage::Sync::kYes));
    stopping_ = true;
    checkpoint_wake_.Notify();
    if (!last_checkpoint_.WaitUntil(Now() + kLastCheckpoint) || !checkpointed_) {
      context().health.Note(Level::kWarning, "relay",
                            "Lakebase is behind, and catches up at the next start");
    }
    DestroySources();
    return context().log.Commit(storage::Sync::kYes);
  }

 private:
  relay::Context context() { return core_->context(seed_++); }

  Status OpenLog(std::function<void(const Status&)> on_damage) {
    const config::Wal& wal = config_.wal;
    const auto on_file_replaced = [](const std::string& name) {
      WriteMessage(
          Level::kWarning, "log", "",
          fmt::format(
              "another program deleted {} from the log's folder. Its events were still in memory "
              "and have been written again, so none is lost. Keep clean-up jobs out of this folder",
              name));
    };
    auto engine = storage::OpenRocksEngine(
        {.folder = wal.path, .max_size = wal.max_size, .on_file_replaced = on_file_replaced});
    if (!engine.ok()) return Within("cannot open the log in " + wal.path.string(), engine.status());
    const auto wake_all = [this] { WakeDeliveryAndSources(); };
    ASSIGN_OR_RETURN(
        core_,
        relay::Core::Open(*std::move(engine), SystemClock(),
                          {.space = {.max_size = wal.max_size,
                                     .sources = NamesOf(config_.sources),
                                     .drop_oldest = wal.when_full == config::WhenFull::kDropOldest,
                                     .keep_delivered = wal.keep_delivered,
                                     .on_demand = [this] { space_wake_.Notify(); },
                                     .on_room = wake_all},
                           .log = {.id_if_new = RandomUuid(),
                                   .consumers = relay::ConsumersOf(config_.sources),
                                   .on_staged = [this] { commit_wake_.Notify(); },
                                   .on_committed = wake_all,
                                   .on_damage = std::move(on_damage)}}));
    return Ok();
  }

  void AdoptRenamedSources() {
    std::vector<storage::Origin> replayable;
    for (const config::Source& source : config_.sources) {
      if (source.replayable) replayable.push_back(sources::OriginOf(source));
    }
    for (const storage::Rename& rename :
         context().ledger.lanes.AdoptRenamed(NamesOf(config_.sources), replayable)) {
      context().health.Note(Level::kInfo, relay::SourcePart(rename.to).name,
                            fmt::format("it reads what the source {} read, which is no longer in "
                                        "the config, so it takes over that backlog and position",
                                        rename.from));
    }
  }

  relay::Throttle* ThrottleOf(const config::Target& target) {
    if (target.max_bandwidth == 0) return nullptr;
    return &throttles_.try_emplace(target.section, target.max_bandwidth).first->second;
  }

  relay::Ownership* OwnershipOf(const std::string& source) {
    const auto found = ownerships_.find(source);
    return found == ownerships_.end() ? nullptr : &found->second;
  }

  void PrepareCheckpoints() {
    const auto wake = [this] {
      checkpoint_wake_.Notify();
      WakeSources();
    };
    const std::optional<config::Lakebase>& lakebase = config_.lakebase;
    std::set<std::string> replayable_kinds;
    for (const config::SourceKind* kind : SourceKinds()) {
      if (kind->replayable) replayable_kinds.insert(kind->name);
    }
    if (lakebase)
      store_ = lakebase::MakeStore(*lakebase, context().log.id(), replayable_kinds,
                                   cut_lakebase_.get_token());
    std::vector<relay::Ownership*> shared;
    const std::string run = NameOfThisRun();
    for (const config::Source& source : config_.sources) {
      if (!TakesLeases(config_, source)) continue;
      relay::SharedHub hub{sources::OriginOf(source), source.compacted, source.streams};
      for (const config::Source& route : source.routes) hub.consumers.push_back(route.route());
      ownerships_.try_emplace(source.name, context(), hub, run, lakebase->lease, wake);
      shared.push_back(OwnershipOf(source.name));
    }
    checkpointer_.emplace(context(), store_.get(), lakebase ? lakebase->checkpoint_interval : 1s,
                          wake, shared);
  }

  void StartWorkers() {
    workers_.emplace_back(
        "commit", commit_wake_,
        [committer = relay::Committer(context(), config_.wal.min_sync_interval)]() mutable {
          std::this_thread::sleep_until(std::min(committer.resting_until(), Now() + 10ms));
          return committer.Step();
        });
    workers_.emplace_back("space", space_wake_,
                          [&space = context().space] { return space.Step(); });
    workers_.emplace_back("checkpoint", checkpoint_wake_, [this] { return Checkpoint(); });
    for (DeliveryThreads& delivery : deliveries_) {
      // Another relay may have delivered the backlog while this one was away.
      delivery.Start([this, ownership = OwnershipOf(delivery.source())] {
        return ownership == nullptr || ownership->has_read_store() || checkpointer_->unreachable();
      });
    }
  }

  void OpenToOperators() {
    monitor_->Step();
    workers_.emplace_back("monitor", monitor_wake_, [this] { return monitor_->Step(); });
    if (admin_ != nullptr) admin_->Show(&*monitor_);
    auto control = control::Server::Start(
        config_.wal.path, {context(), [this] { return admin::ToJson(monitor_->Current()); }});
    // On a full volume even a socket may not fit, and the backlog must drain all the same.
    if (!control.ok())
      context().health.Trouble({Part::Stage::kLog, "", "commands"}, control.status());
    if (control.ok()) control_ = *std::move(control);
  }

  // Drains and releases its leases, so that the next owner repeats nothing, unless an outage makes
  // waiting pointless.
  void HandOver(Instant deadline) {
    for (auto& [source, ownership] : ownerships_) ownership.Leave();
    for (auto& [source, ownership] : ownerships_) {
      while (ownership.handing_over() && Now() < deadline && !checkpointer_->unreachable()) {
        std::this_thread::sleep_for(20ms);
      }
    }
  }

  Instant Checkpoint() {
    if (!stopping_) return checkpointer_->Step();
    if (!last_checkpoint_.is_set()) checkpointed_ = checkpointer_->Finish().ok();
    last_checkpoint_.Set();
    return kNever;
  }

  void WakeDeliveryAndSources() {
    for (DeliveryThreads& delivery : deliveries_) delivery.Wake();
    WakeSources();
  }

  void StopIntake() {
    const ReaderLock lock(sources_mutex_);
    for (const auto& source : sources_) source->StopIntake();
  }

  void WakeSources() {
    const ReaderLock lock(sources_mutex_);
    for (const auto& source : sources_) source->Wake();
  }

  void DestroySources() {
    std::vector<std::unique_ptr<relay::Source>> leaving;
    const WriterLock lock(sources_mutex_);
    leaving.swap(sources_);
  }

  const config::Config config_;
  admin::Server* const admin_;
  std::atomic<std::uint64_t> seed_ = RandomSeed();
  Signal commit_wake_;
  Signal space_wake_;
  Signal checkpoint_wake_;
  Signal monitor_wake_;
  std::unique_ptr<relay::Core> core_;
  std::optional<admin::Monitor> monitor_;

  std::stop_source cut_lakebase_;
  std::unique_ptr<relay::CheckpointStore> store_;
  std::map<std::string, relay::Ownership> ownerships_;  // by source
  std::optional<relay::Checkpointer> checkpointer_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> checkpointed_ = false;
  Latch last_checkpoint_;

  std::map<std::string, relay::Throttle> throttles_;  // by target
  std::list<DeliveryThreads> deliveries_;             // fixed before any thread starts
  SharedMutex sources_mutex_;
  std::vector<std::unique_ptr<relay::Source>> sources_ ABSL_GUARDED_BY(sources_mutex_);
  std::list<Worker> workers_;
  std::unique_ptr<control::Server> control_;
};

}  // namespace

Result<std::unique_ptr<RunningRelay>> RunningRelay::Start(
    const config::Config& config, std::function<void(const Status&)> on_damage,
    admin::Server* admin) {
  auto relay = std::make_unique<Assembly>(config, admin);
  RETURN_IF_ERROR(relay->Start(std::move(on_damage)));
  return relay;
}

}  // namespace forebay::app
