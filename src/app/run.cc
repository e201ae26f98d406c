#include "app/run.h"

#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "app/push_host.h"
#include "app/running_relay.h"
#include "app/supervisor.h"
#include "base/messages.h"
#include "base/text.h"
#include "base/worker.h"
#include "control/session.h"
#include "relay/context.h"
#include "storage/rocks/folder_lock.h"
#include "storage/salvage/salvage.h"

namespace forebay::app {
namespace {

constexpr int kDamageSignal = SIGURG;
constexpr int kExitFailure = 1;

// A fault that needs a person ends --until-caught-up, unless it has gone by itself within this
// time.
constexpr Duration kGiveUpCatchingUpAfter = 30s;
constexpr Duration kBetweenTendings = 5s;
constexpr int kCaughtUp = 0;  // in place of a signal
// The kind of the first damage that a running relay has found.
using DamageFound = std::atomic<storage::Damage>;

// Ends the process with `exit_code` unless it is destroyed within `time`. Leaving at any moment is
// as safe for the log as being killed.
class ExitDeadline {
 public:
  ExitDeadline(Duration time, int exit_code)
      : worker_("ultimatum", wake_, [deadline = Now() + time, exit_code] {
          if (Now() < deadline) return deadline;
          if (exit_code != 0)
            WriteMessage(Level::kError, "relay", "failed", "could not stop in time");
          std::_Exit(exit_code);
        }) {}

 private:
  Signal wake_;
  Worker worker_;
};

// By default glibc keeps an arena per thread and ever larger free blocks, which stay
// resident; and a lower limit would map and unmap every batch.
void TuneAllocator() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  ::mallopt(M_ARENA_MAX, 2);
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

// The usual soft limit of 1,024 is too few for a thousand HTTP senders.
void RaiseFileLimit() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 16384));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

Status Rebuild(const config::Wal& wal, storage::Damage damage) {
  // A salvage may take long, and the next start can resume it. So a signal may end the process.
  sigset_t blocked;
  sigset_t reload;
  sigemptyset(&reload);
  sigaddset(&reload, SIGHUP);
  pthread_sigmask(SIG_SETMASK, &reload, &blocked);
  const auto outcome =
      storage::Salvage({wal.path, wal.max_size}, storage::Keep::kWhatIsDamaged, damage);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  RETURN_IF_ERROR(outcome.status());
  const storage::Salvaged& salvaged = *outcome;
  if (salvaged.unplaced_blocks > 0)
    WriteMessage(Level::kError, "log", "", control::DescribeUnplaced(salvaged));
  for (const storage::Skip& range : salvaged.missing) {
    WriteMessage(Level::kWarning, relay::PartitionPart(range.origin).name, "",
                 fmt::format("sequence {} to {}: {}", range.first, range.last, range.reason));
  }
  WriteMessage(
      Level::kWarning, "log", "rebuilt",
      fmt::format("it lacks {}; the old files are in {}",
                  Counted(std::ssize(salvaged.missing), "range"), salvaged.original.string()));
  return Ok();
}

// Rebuilds a log that will not open. Damage that is found later raises kDamageSignal, once.
Result<std::unique_ptr<RunningRelay>> Start(const config::Config& config,
                                            const admin::ReloadReport& reload, admin::Server* admin,
                                            remote::ControlStore& store, DamageFound& damage) {
  const auto report = [](const Status& cause) {
    WriteMessage(Level::kError, "log", "rebuilding", Message(cause));
  };
  const auto on_damage = [report, &damage,
                          once = std::make_shared<std::once_flag>()](const Status& cause) {
    std::call_once(*once, [&] {
      report(cause);
      damage = *storage::DamageOf(cause);
      ::kill(::getpid(), kDamageSignal);
    });
  };
  auto relay = RunningRelay::Start(config, reload, on_damage, admin, store);
  if (!storage::IsStoreDamage(relay.status())) return relay;
  report(relay.status());
  RETURN_IF_ERROR(Rebuild(config.wal, *storage::DamageOf(relay.status())));
  return RunningRelay::Start(config, reload, on_damage, admin, store);
}

// Once the log is synced, a thread that will not end makes the process exit with `exit_code`.
Status Stop(std::unique_ptr<RunningRelay> relay, Duration stop_timeout, int exit_code) {
  const ExitDeadline whole_stop(stop_timeout + 20s, kExitFailure);
  Status status = relay->Stop(stop_timeout);
  if (status.ok()) WriteMessage(Level::kInfo, "relay", "stopped", "the log is synced");
  const ExitDeadline tidying_up(exit_code == 0 ? 3s : 15s, status.ok() ? exit_code : kExitFailure);
  relay.reset();
  return status;
}

// If a command has the log open, the relay waits for it without a time limit.
Result<storage::FolderLock> LockFolder(const std::filesystem::path& folder) {
  for (bool first = true;; first = false) {
    auto lock = storage::FolderLock::Take(folder, storage::FolderLock::User::kRelay, 1s);
    if (lock.status().code() != Code::kAborted) return lock;
    if (first) WriteMessage(Level::kInfo, "relay", "waiting", "a command has the log open");
    if (StopIsPending()) return lock;
  }
}

Status FailIfBlocked(const admin::Report& report) {
  for (const Condition& trouble : report.troubles) {
    if (trouble.state != State::kBlocked || trouble.part.kind == Part::Kind::kHeartbeats ||
        report.at_us - trouble.since_us < Micros(kGiveUpCatchingUpAfter))
      continue;
    return Fail(Code::kFailedPrecondition, "it cannot catch up: {}: {}", trouble.part.name,
                Message(trouble.last_error));
  }
  return Ok();
}

// Serves reloads and pushes until another signal comes, and returns that or kCaughtUp.
Result<int> Serve(RunningRelay& relay, remote::ControlStore& store, const sigset_t& signals,
                  const RunOptions& options) {
  PushHost host(relay, options);
  remote::Pushes pushes(host, store, relay.clock());
  for (Instant tend_at = Now() + kBetweenTendings;;) {
    relay.NotePush(pushes.Step());
    const timespec wait = options.on_catching_up ? timespec{0, 200'000'000} : timespec{1, 0};
    const int received = ::sigtimedwait(&signals, nullptr, &wait);
    if (received == SIGHUP) {
      Supervisor::Tell("RELOADING=1");
      const RunningRelay::Applied applied = relay.Reload(options.read_config(relay.config().push));
      if (applied != RunningRelay::Applied::kNothing)
        relay.NoteCopyOfConfig(options.on_config_runs(applied == RunningRelay::Applied::kAll));
      Supervisor::Tell("READY=1");
    } else if (received > 0) {
      return received;
    }
    if (received == SIGHUP || options.on_catching_up || Now() >= tend_at) {
      relay.Tend();
      tend_at = Now() + kBetweenTendings;
    }
    if (!options.on_catching_up) continue;
    const relay::CatchUp::Progress progress = relay.CheckCatchUp();
    if (progress.done) return kCaughtUp;
    options.on_catching_up(progress.events_left);
    RETURN_IF_ERROR(FailIfBlocked(relay.LatestReport()));
  }
}

remote::ControlState ControlStateIn(const std::filesystem::path& log_folder) {
  Result<remote::ControlState> state = remote::ReadControlState(log_folder);
  if (!state.ok()) {
    WriteMessage(Level::kError, "remote control", "",
                 Message(state.status()) + "; no source runs until the control folder is read");
  }
  return std::move(state).value_or(remote::ControlState());
}

Status RunUntilSignalled(config::Config config, const RunOptions& options) {
  // Blocked before any thread starts, so that they all inherit the mask.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, kDamageSignal}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const Supervisor supervisor;
  ASSIGN_OR_RETURN(storage::FolderLock lock, LockFolder(config.wal.path));
  // It outlives a rebuild of the log, which may follow the loss of the whole folder.
  remote::ControlStore store(config.wal.path, ControlStateIn(config.wal.path));
  const remote::RunOnTrial run_on_trial(store);
  std::unique_ptr<admin::Server> admin;
  if (config.admin) {
    ASSIGN_OR_RETURN(admin,
                     admin::Server::Start(*config.admin, [&] { return supervisor.Alive(); }));
  }
  DamageFound damage = storage::Damage::kCorruption;
  std::unique_ptr<RunningRelay> relay;
  Result<int> received = kDamageSignal;
  admin::ReloadReport reload{.refusal = options.refusal, .at_start = !options.refusal.empty()};
  for (; received.ok() && *received == kDamageSignal;
       received = Serve(*relay, store, signals, options)) {
    const bool is_first_start = relay == nullptr;
    if (!is_first_start) {
      config = relay->config();
      reload = relay->LatestReport().reload;
      Stop(std::move(relay), options.stop_timeout, kExitFailure).IgnoreError();
      if (damage == storage::Damage::kDeletedFiles) {
        // The lock may be on a folder that no longer exists.
        lock = {};
        ASSIGN_OR_RETURN(lock, LockFolder(config.wal.path));
      }
      RETURN_IF_ERROR(Rebuild(config.wal, damage));
    }
    ASSIGN_OR_RETURN(relay, Start(config, reload, admin.get(), store, damage));
    if (is_first_start) relay->NoteCopyOfConfig(options.on_config_runs(/*in_full=*/true));
    WriteMessage(Level::kInfo, "relay", "running", "the log is in " + config.wal.path.string());
    Supervisor::Tell("READY=1");
  }
  Supervisor::Tell("STOPPING=1");
  sigdelset(&signals, SIGHUP);
  sigdelset(&signals, kDamageSignal);
  WriteMessage(Level::kInfo, "relay", "stopping", "waiting for acks");
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // a second signal ends it at once

  Status outcome = received.status();
  if (options.on_catching_up && received.ok() && *received != kCaughtUp)
    outcome = Fail(Code::kAborted, "it was stopped before it had caught up");
  if (options.on_catching_up && outcome.ok())
    WriteMessage(Level::kInfo, "relay", "caught up",
                 "all that the sources held at the start is acknowledged and checkpointed");
  outcome.Update(Stop(std::move(relay), options.stop_timeout, outcome.ok() ? 0 : kExitFailure));
  return outcome;
}

}  // namespace

bool StopIsPending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1;
}

Status RunRelay(const config::Config& config, const RunOptions& options) {
  TuneAllocator();
  RaiseFileLimit();
  RETURN_IF_ERROR(control::BecomeOwner(config.wal.path));
  return RunUntilSignalled(config, options);
}

}  // namespace forebay::app
