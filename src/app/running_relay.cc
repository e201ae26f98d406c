#include "app/running_relay.h"

#include <list>

#include "app/clock_thread.h"
#include "app/gateway_threads.h"
#include "app/leftovers.h"
#include "app/registry.h"
#include "app/renames.h"
#include "app/running_source.h"
#include "base/crypto.h"
#include "base/text.h"
#include "config/reload.h"
#include "control/socket.h"
#include "lakebase/store.h"
#include "relay/checkpoint/checkpointer.h"
#include "relay/delivery/consumers.h"
#include "relay/ledger/unreadable_end.h"
#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::app {
namespace {

constexpr Duration kLastCheckpoint = 5s;

constexpr Duration kLastHeartbeat = 3s;
constexpr Duration kAcksAtAReload = 10s;

using Sources = std::vector<std::shared_ptr<RunningSource>>;
using Hubs = relay::Checkpointer::SharedHubs;

class Assembly final : public RunningRelay {
 public:
  Assembly(config::Config config, admin::ReloadReport reload, admin::Server* admin,
           remote::ControlStore& control_store)
      : config_(std::move(config)),
        reload_(std::move(reload)),
        admin_(admin),
        control_store_(control_store) {}

  ~Assembly() override {
    if (admin_ != nullptr) admin_->Show(nullptr);
    cut_lakebase_.request_stop();
    gateway_.reset();
    for (const auto& source : sources()) source->Join();
    control_.reset();
    clock_.reset();
    workers_.clear();
    const WriterLock lock(sources_mutex_);
    sources_.clear();
  }

  Status Start(std::function<void(const Status&)> on_damage) {
    RETURN_IF_ERROR(OpenLog(std::move(on_damage)));
    AdoptRenamedSources(context(), config_.sources);
    relay::RecordUnreadableEnd(context(), ReplayableKinds());
    RETURN_IF_ERROR(uplinks_.Configure(context(), config_));
    monitor_.emplace(context(), MonitorSetting());
    catch_up_.emplace(context());
    for (const config::Source& source : config_.sources) Add(source);
    PrepareCheckpoints();
    StartWorkers();
    for (const auto& source : sources()) source->StartDelivery(*checkpointer_);
    // A pushed source that cannot start must not keep the next push from coming.
    if (config_.push) {
      RetryStarts();
    } else {
      for (const auto& source : sources())
        RETURN_IF_ERROR(source->StartIntake(*checkpointer_, addresses_, config_.sources));
    }
    OpenToOperators();
    StartGatewayThreads();
    return Ok();
  }

  Applied Reload(const Result<config::Config>& next) override {
    const Result<config::ReloadPlan> plan = next.ok() ? Switch(*next) : next.status();
    if (plan.ok()) reload_.at_start = false;
    reload_.refusal = ReplaceAll(Message(plan.status()), "\n", "; ");
    UpdateMonitor();
    if (!plan.ok()) {
      WriteMessage(Level::kError, "relay", "not reloaded",
                   "the old config stays: " + reload_.refusal);
      return Applied::kNothing;
    }
    std::string text = "credentials and certificates are read again";
    if (!plan->sources.empty())
      text += "; these sources have changed: " +
              Join({plan->sources.begin(), plan->sources.end()}, ", ");
    if (!plan->needs_restart.empty())
      text += "; these need a restart: " + Join(plan->needs_restart, ", ");
    WriteMessage(plan->needs_restart.empty() ? Level::kInfo : Level::kWarning, "relay", "reloaded",
                 text);
    const bool all_run = std::ranges::all_of(sources(), &RunningSource::has_intake);
    return all_run && plan->needs_restart.empty() ? Applied::kAll : Applied::kPart;
  }

  Status TakePush(const config::Config& next) override {
    RETURN_IF_ERROR(Switch(next).status());
    UpdateMonitor();
    return Ok();
  }

  void NotePush(const std::optional<admin::PushReport>& push) override {
    if (std::exchange(push_, push) == push) return;
    UpdateMonitor();
    if (gateway_) gateway_->BeatSoon();
  }

  Status Reassign(const std::string& from, const config::Source& to) override {
    RETURN_IF_ERROR(context().ledger.lanes.Reassign(from, to.name, {}, to.replayable).status());
    RETURN_IF_ERROR(context().log.Commit());
    Wake(/*delivery=*/true);
    UpdateMonitor();
    return Ok();
  }

  Status RetryDeadLetters(const std::string& source, std::int64_t since_us) override {
    // Any that fail again come back under later lanes.
    relay::DeadLetterChoice choice{
        .source = source, .below_lane = context().log.next_lane(), .since_us = since_us};
    for (relay::DeadLetters::More more = choice.after; more; Wake(/*delivery=*/true)) {
      choice.after = *more;
      RETURN_IF_ERROR(context().space.CheckRoomForRetry());
      ASSIGN_OR_RETURN(more, context().ledger.dead_letters.Retry(
                                 choice, relay::DeadLetters::LimitsOfARetry(config_.wal.max_size),
                                 [](const relay::DeadLetter& /*letter*/) {}));
    }
    return Ok();
  }

  void NoteCopyOfConfig(const Status& saved) override {
    if (reload_.no_copy == Message(saved)) return;
    reload_.no_copy = Message(saved);
    UpdateMonitor();
  }

  void Tend() override {
    RetryStarts();
    for (const auto& source : sources()) source->TendReplays();
    // A source that a push has removed may come back, and then needs its positions.
    if (!push_ || (!push_->on_trial && push_->failure.empty())) RemoveLeftovers(context(), config_);
    const Part orders{Part::Stage::kLog, "", "record of orders", Part::Kind::kLogUpkeep};
    const Status saved = control_store_.Save();
    saved.ok() ? context().health.Forget(orders) : context().health.Trouble(orders, saved);
  }

  const config::Config& config() const override { return config_; }
  const Clock& clock() const override { return core_->context().clock; }
  relay::CatchUp::Progress CheckCatchUp() override {
    return catch_up_->Check(NamesOf(config_.sources));
  }
  admin::Report LatestReport() const override { return monitor_->Latest(); }

  Status Stop(Duration for_acks) override {
    const Instant deadline = Now() + for_acks;
    if (admin_ != nullptr) admin_->Show(nullptr);
    if (gateway_) gateway_->StopControl();
    HandOver(sources(), Now() + for_acks / 2);
    for (const auto& source : sources()) source->StopIntake();
    StopDelivery(sources(), deadline);
    RETURN_IF_ERROR(context().log.Commit(storage::Sync::kWithWitness));
    stopping_ = true;
    checkpoint_wake_.Notify();
    if (gateway_) gateway_->StopHeartbeats(Now() + kLastHeartbeat);
    if (!last_checkpoint_.WaitUntil(Now() + kLastCheckpoint) || !checkpointed_) {
      context().health.Note(Level::kWarning, "relay",
                            "Lakebase is behind, and catches up at the next start");
    }
    for (const auto& source : sources()) source->Join();
    uplinks_.Budgets();
    return context().log.Commit(storage::Sync::kWithWitness);
  }

 private:
  relay::Context context() { return core_->context(seed_++); }

  Result<config::ReloadPlan> Switch(const config::Config& next) {
    RETURN_IF_ERROR(addresses_.ReloadCertificates(next.sources));
    config::ReloadPlan plan = config::PlanReload(config_, next, config::Rotate(config_, next));
    CarryOut(plan, next);
    reload_.needs_restart = plan.needs_restart;
    return plan;
  }

  void UpdateMonitor() {
    monitor_->Configure(MonitorSetting());
    monitor_->Step();
  }

  void RetryStarts() {
    // A source loads its state from what is committed, so what it staged before a reload must be
    // written first. The committer reports the failure.
    if (context().log.uncommitted().failing) return;
    for (const auto& source : sources()) {
      const Status started = source->StartIntake(*checkpointer_, addresses_, config_.sources);
      if (started.ok()) continue;
      context().health.Trouble(
          relay::SourcePart(source->name()),
          Fail(Code::kFailedPrecondition, "it cannot start: {}", Message(started)));
    }
  }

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

    ASSIGN_OR_RETURN(
        core_,
        relay::Core::Open(*std::move(engine), SystemClock(),
                          {.space = {.max_size = wal.max_size,
                                     .sources = NamesOf(config_.sources),
                                     .drop_oldest = wal.when_full == config::WhenFull::kDropOldest,
                                     .keep_delivered = wal.keep_delivered,
                                     .on_demand = [this] { space_wake_.Notify(); },
                                     .on_room = [this] { Wake(/*delivery=*/true); }},
                           .log = {.id_if_new = RandomUuid(),
                                   .consumers = relay::ConsumersOf(config_.sources),
                                   .on_staged = [this] { commit_wake_.Notify(); },
                                   .on_committed = [this](const auto& what) { OnCommitted(what); },
                                   .on_damage = std::move(on_damage)},
                           .time = relay::TimeSourcesOfThisMachine(&LatestServerTime)}));
    return Ok();
  }

  admin::Monitor::Setting MonitorSetting() {
    return {.sources = config_.sources,
            .has_lakebase = config_.lakebase.has_value(),
            .gateway_name = config_.gateway.name,
            .reload = reload_,
            .push = push_,
            .budgets = [this] { return uplinks_.Budgets(); },
            .counters_of_kinds = CountersOfKinds()};
  }

  Sources sources() const {
    const ReaderLock lock(sources_mutex_);
    return sources_;
  }

  std::shared_ptr<RunningSource> Add(const config::Source& source) {
    auto added = std::make_shared<RunningSource>([this] { return context(); }, config_, source,
                                                 uplinks_, pools_, [this] { WakeCheckpointer(); });
    const WriterLock lock(sources_mutex_);
    return sources_.emplace_back(std::move(added));
  }

  Hubs SharedHubs() const {
    Hubs hubs;
    for (const auto& source : sources()) {
      if (source->ownership()) hubs.push_back(source->ownership());
    }
    return hubs;
  }

  void PrepareCheckpoints() {
    const std::optional<config::Lakebase>& lakebase = config_.lakebase;
    if (lakebase)
      store_ = lakebase::MakeStore(*lakebase, context().log.id(), config_.gateway.name,
                                   ReplayableKinds(), context().health, uplinks_.OfLakebase(),
                                   cut_lakebase_.get_token());

    checkpointer_.emplace(
        context(), store_.get(), lakebase ? lakebase->checkpoint_interval : 1s,
        [this] { WakeCheckpointer(); }, SharedHubs());
    std::vector<storage::Origin> origins;
    origins.reserve(config_.sources.size());
    for (const config::Source& source : config_.sources)
      origins.push_back(sources::OriginOf(source));
    checkpointer_->SetSources(std::move(origins));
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
    clock_.emplace(
        context().timekeeper,
        config_.sources.empty() ? config_.gateway.target : config_.sources.front().target, seed_++);
  }

  void StartGatewayThreads() {
    if (!config_.gateway.has_target()) return;
    gateway_.emplace([this] { return context(); }, config_, uplinks_.Of(config_.gateway.target),
                     *monitor_, control_store_);
  }

  void OpenToOperators() {
    monitor_->Step();
    workers_.emplace_back("monitor", monitor_wake_, [this] { return monitor_->Step(); });
    if (admin_ != nullptr) admin_->Show(&*monitor_);
    auto control = control::Server::Start(
        config_.wal.path, {context(), [this] { return admin::ToJson(monitor_->Current()); },
                           [this] { Wake(/*delivery=*/true); }});
    // On a full volume even a socket may not fit, and the backlog must drain all the same.
    if (!control.ok())
      context().health.Trouble({Part::Stage::kLog, "", "commands"}, control.status());
    if (control.ok()) control_ = *std::move(control);
  }

  // Drains and releases its leases, so that the next owner repeats nothing, unless an outage makes
  // waiting pointless.
  void HandOver(const Sources& leaving, Instant deadline) {
    for (const auto& source : leaving) {
      if (source->ownership() != nullptr) source->ownership()->Leave();
    }
    for (const auto& source : leaving) {
      while (source->ownership() != nullptr && source->ownership()->handing_over() &&
             Now() < deadline && !checkpointer_->unreachable())
        std::this_thread::sleep_for(20ms);
    }
  }

  void StopDelivery(const Sources& leaving, Instant deadline) {
    for (const auto& source : leaving) source->StopDelivery();
    for (const auto& source : leaving) {
      if (source->AwaitAcks(deadline)) continue;
      context().health.Note(Level::kWarning, "relay",
                            "some acks did not come; those rows stay in the log");
    }
  }

  void CarryOut(const config::ReloadPlan& plan, const config::Config& next) {
    if (plan.gateway) gateway_.reset();
    Sources leaving = sources();
    std::erase_if(leaving,
                  [&](const auto& source) { return !plan.sources.contains(source->name()); });
    HandOver(leaving, Now() + kAcksAtAReload);
    StopDelivery(leaving, Now() + kAcksAtAReload);
    config::ApplyReload(plan, next, config_);
    if (const Status loaded = uplinks_.Configure(context(), config_); !loaded.ok())
      context().health.Note(Level::kWarning, "relay",
                            "a data budget starts anew: " + Message(loaded));
    if (!plan.sources.empty()) Replace(leaving, plan.sources);
    if (plan.gateway) StartGatewayThreads();
  }

  // Delivery has stopped for all that are `leaving`.
  void Replace(const Sources& leaving, const std::set<std::string>& changed) {
    for (const auto& source : leaving) source->StopIntake();
    // A failure here is reported by the committer, and leaves everything staged.
    context().log.Commit().IgnoreError();
    for (const auto& source : leaving) {
      source->Join();
      ForgetSource(source->name());
      const WriterLock lock(sources_mutex_);
      std::erase(sources_, source);
    }
    addresses_.Keep(config_.sources);
    for (const auto& [source, consumers] : relay::ConsumersOf(config_.sources)) {
      if (changed.contains(source)) context().log.SetConsumers(source, consumers);
    }
    AdoptRenamedSources(context(), config_.sources);
    context().space.SetSources(NamesOf(config_.sources));
    context().log.Commit().IgnoreError();
    Sources added;
    for (const config::Source& source : config_.sources) {
      if (changed.contains(source.name)) added.push_back(Add(source));
    }
    {
      // The checkpointer may be waiting for Lakebase, so it takes them up when it is free.
      const MutexLock lock(hubs_mutex_);
      next_hubs_ = SharedHubs();
    }
    for (const auto& source : added) source->StartDelivery(*checkpointer_);
    RetryStarts();
    checkpoint_wake_.Notify();
  }

  void ForgetSource(const std::string& name) {
    const relay::Context shared = context();
    shared.health.ForgetSource(name);
    shared.shared.SetDeliveredElsewhere(name, {});
    checkpointer_->Forget(name);
    catch_up_->Forget(name);
    shared.shared.Count(name, [](relay::SourceCounters& counters) {
      counters.hub_ends.clear();
      counters.clients.reset();
      counters.has_read_initial_backlog = false;
    });
    for (const storage::Lane& lane : shared.log.StagedLanes(name))
      shared.shared.ForgetHalts(lane.id);
  }

  Instant Checkpoint() {
    if (const MutexLock lock(hubs_mutex_); next_hubs_) {
      checkpointer_->SetSharedHubs(*std::exchange(next_hubs_, std::nullopt));
    }
    if (!stopping_) return checkpointer_->Step();
    if (!last_checkpoint_.is_set()) checkpointed_ = checkpointer_->Finish().ok();
    last_checkpoint_.Set();
    return kNever;
  }

  void OnCommitted(const storage::Committed& what) {
    if (what.skips_changed) return Wake(/*delivery=*/true);
    if (core_->context().space.TakeWaitsForCommit()) Wake(/*delivery=*/false);
    const ReaderLock lock(sources_mutex_);
    for (const auto& source : sources_) {
      const auto changed = what.sources.find(source->name());
      if (changed == what.sources.end()) continue;
      source->WakeIntakeAfterCommit();
      // A commit that has only acks gives delivery nothing to do.
      if (changed->second) source->WakeDelivery();
    }
  }

  void WakeCheckpointer() {
    checkpoint_wake_.Notify();
    Wake(/*delivery=*/false);
  }

  // Wakes every source's intake.
  void Wake(bool delivery) {
    const ReaderLock lock(sources_mutex_);
    for (const auto& source : sources_) {
      if (delivery) source->WakeDelivery();
      source->WakeIntake();
    }
  }

  config::Config config_;  // only for the thread that started the relay
  admin::ReloadReport reload_;
  std::optional<admin::PushReport> push_;

  admin::Server* const admin_;
  remote::ControlStore& control_store_;
  std::atomic<std::uint64_t> seed_ = RandomSeed();
  Signal commit_wake_;
  Signal space_wake_;
  Signal checkpoint_wake_;
  Signal monitor_wake_;
  std::unique_ptr<relay::Core> core_;
  std::optional<admin::Monitor> monitor_;
  std::optional<relay::CatchUp> catch_up_;
  Uplinks uplinks_;

  std::stop_source cut_lakebase_;
  std::unique_ptr<relay::CheckpointStore> store_;

  Mutex hubs_mutex_;
  std::optional<Hubs> next_hubs_ ABSL_GUARDED_BY(hubs_mutex_);
  std::optional<relay::Checkpointer> checkpointer_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> checkpointed_ = false;
  Latch last_checkpoint_;

  Pools pools_;
  Addresses addresses_;  // only for the thread that started the relay
  mutable SharedMutex sources_mutex_;
  Sources sources_ ABSL_GUARDED_BY(sources_mutex_);
  std::optional<GatewayThreads> gateway_;
  std::list<Worker> workers_;
  std::optional<ClockThread> clock_;
  std::unique_ptr<control::Server> control_;
};

}  // namespace

Result<std::unique_ptr<RunningRelay>> RunningRelay::Start(
    const config::Config& config, const admin::ReloadReport& reload,
    std::function<void(const Status&)> on_damage, admin::Server* admin,
    remote::ControlStore& control_store) {
  auto relay = std::make_unique<Assembly>(config, reload, admin, control_store);
  RETURN_IF_ERROR(relay->Start(std::move(on_damage)));
  return relay;
}

}  // namespace forebay::app
