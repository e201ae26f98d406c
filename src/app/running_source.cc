#include "app/running_source.h"

#include "app/registry.h"
#include "base/crypto.h"
#include "base/host_name.h"
#include "base/text.h"

namespace forebay::app {
namespace {

// The host's name is there for whoever reads Lakebase's tables.
std::string NameOfThisRun() { return Printable(HostName()) + "/" + RandomUuid(); }

}  // namespace

RunningSource::RunningSource(const std::function<relay::Context()>& context,
                             const config::Config& config, const config::Source& source,
                             Uplinks& uplinks, Pools& pools,
                             const std::function<void()>& wake_checkpointer)
    : context_(context()),
      source_(source),
      pool_(pools.intake),
      delivery_(context, source_, config.wal.path, uplinks, pools.delivery),
      replays_(context, source_, uplinks, pools.delivery) {
  if (!TakesLeases(config, source)) return;
  relay::SharedHub hub{sources::OriginOf(source), source.compacted, source.streams};
  for (const config::Source& route : source.routes) hub.consumers.push_back(route.route());
  ownership_ = std::make_shared<relay::Ownership>(context(), hub, NameOfThisRun(),
                                                  config.lakebase->lease, wake_checkpointer);
}

void RunningSource::StartDelivery(const relay::Checkpointer& checkpointer) {
  // Another relay may have delivered the backlog while this one was away.
  delivery_.Start([this, &checkpointer] {
    return !ownership_ || ownership_->has_read_store() || checkpointer.unreachable();
  });
}

Status RunningSource::StartIntake(relay::Checkpointer& checkpointer, Addresses& addresses,
                                  const std::vector<config::Source>& all) {
  if (const MutexLock lock(mutex_); intake_) return Ok();
  const Result<sources::Listener*> listener = addresses.Open(source_, all);
  if (!listener.ok()) return Within(relay::SourcePart(name()).name, listener.status());
  const relay::Port port(context_, sources::OriginOf(source_), &checkpointer, ownership_.get());
  ASSIGN_OR_RETURN(auto started, KindOf(source_).start({port, pool_, *listener}, source_));
  const MutexLock lock(mutex_);
  intake_ = std::move(started);
  // It may have missed a wake-up while it was starting.
  intake_->Wake();
  return Ok();
}

bool RunningSource::has_intake() {
  const MutexLock lock(mutex_);
  return intake_ != nullptr;
}

void RunningSource::WakeIntake() {
  const MutexLock lock(mutex_);
  if (intake_) intake_->Wake();
}

void RunningSource::WakeIntakeAfterCommit() {
  const MutexLock lock(mutex_);
  if (intake_) intake_->OnCommit();
}

void RunningSource::StopIntake() {
  const MutexLock lock(mutex_);
  if (intake_) intake_->StopIntake();
}

void RunningSource::Join() {
  std::unique_ptr<relay::Source> leaving;
  {
    const MutexLock lock(mutex_);
    leaving = std::move(intake_);
  }
  leaving.reset();
  delivery_.Join();
  replays_.End();
}

}  // namespace forebay::app
