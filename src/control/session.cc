#include "control/session.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/crypto.h"
#include "base/text.h"
#include "control/socket.h"
#include "relay/space/core.h"
#include "storage/rocks/folder_lock.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::control {
namespace {

using Lock = storage::FolderLock;
using Purpose = Session::Purpose;

// Long enough for a relay to finish starting or stopping.
constexpr Duration kPatience = 30s;

Status NoLog(const std::filesystem::path& folder) {
  return Fail(Code::kNotFound, "there is no log in {}", folder.string());
}

class StoppedLog final : public Session {
 public:
  StoppedLog(Lock lock, std::unique_ptr<relay::Core> core, Reporter reporter)
      : lock_(std::move(lock)), core_(std::move(core)), reporter_(std::move(reporter)) {}

  Status Execute(const wire::Command& command, const OnReply& on_reply) override {
    return control::Execute({core_->context(), [this] { return reporter_(core_->context()); }},
                            command, on_reply);
  }
  bool has_relay() const override { return false; }
  Status FreeRoom() override { return core_->context().space.FreeRoom(); }

 private:
  const Lock lock_;
  const std::unique_ptr<relay::Core> core_;
  const Reporter reporter_;
};

Result<std::unique_ptr<Session>> OpenStopped(Lock lock, const config::Outline& outline,
                                             Purpose purpose, Session::Reporter reporter) {
  const config::Wal& wal = outline.wal;
  if (purpose != Purpose::kCreateOrChange && !storage::HoldsStore(wal.path)) return NoLog(wal.path);
  if (purpose != Purpose::kRead) RETURN_IF_ERROR(BecomeOwner(wal.path));
  ASSIGN_OR_RETURN(auto engine, storage::OpenRocksEngine({.folder = wal.path,
                                                          .max_size = wal.max_size,
                                                          .read_only = purpose == Purpose::kRead,
                                                          .for_command = true}));
  // The command prints what it has done itself.
  const auto silent = [](auto... /*message*/) {};
  ASSIGN_OR_RETURN(auto core,
                   relay::Core::Open(std::move(engine), SystemClock(),
                                     {.space = {.max_size = wal.max_size,
                                                .sources = config::NamesOf(outline.sources),
                                                .keep_delivered = wal.keep_delivered},
                                      .log = {.id_if_new = RandomUuid()},
                                      .output = silent,
                                      .time = relay::TimeSourcesOfThisMachine(nullptr)}));
  return std::make_unique<StoppedLog>(std::move(lock), std::move(core), std::move(reporter));
}

Status RunOnce(const config::Wal& wal, const wire::Command& command, const OnReply& on_reply) {
  const bool changes = ChangesLog(command);
  ASSIGN_OR_RETURN(const auto session,
                   Session::Open({wal}, changes ? Purpose::kChange : Purpose::kRead));
  RETURN_IF_ERROR(session->Execute(command, on_reply));
  return changes ? session->FreeRoom() : Ok();
}

// Where the store itself is damaged, its raw files tell better what is missing.
Status VerifyStore(const config::Wal& wal, const wire::Command& command, const OnReply& on_reply) {
  std::vector<wire::Reply> ranges;
  Status status = RunOnce(wal, command, [&](const wire::Reply& range) {
    if (!range.has_loss()) return on_reply(range);
    ranges.push_back(range);
    return Ok();
  });
  if (storage::IsStoreDamage(status)) {
    if (const Result<Lock> lock = Lock::Take(wal.path, Lock::User::kReader, 0ms); lock.ok()) {
      ASSIGN_OR_RETURN(const auto missing,
                       storage::FindMissing(wal.path, *storage::DamageOf(status)));
      ranges.clear();
      for (const storage::Skip& range : missing)
        *ranges.emplace_back().mutable_loss() = ToWire(range);
    }
  }
  for (const wire::Reply& range : ranges) RETURN_IF_ERROR(on_reply(range));
  return status;
}

}  // namespace

Status BecomeOwner(const std::filesystem::path& folder) {
  ::umask(S_IRWXG | S_IRWXO);
  struct stat about{};
  if (::geteuid() != 0 || ::stat(folder.c_str(), &about) != 0 || about.st_uid == 0) return Ok();
  // Azure Arc's keys are readable through a group, and libpq fails if it cannot look into HOME.
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  const passwd* owner = ::getpwuid(about.st_uid);
  ::setenv("HOME", owner != nullptr ? owner->pw_dir : std::filesystem::absolute(folder).c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
  const int grouped =
      owner != nullptr ? ::initgroups(owner->pw_name, about.st_gid) : ::setgroups(0, nullptr);
  if (grouped == 0 && ::setgid(about.st_gid) == 0 && ::setuid(about.st_uid) == 0) return Ok();
  return Fail(Code::kPermissionDenied, "cannot act as the log's owner: {}", ErrnoText(errno));
}

Result<std::unique_ptr<Session>> Session::Open(const config::Outline& outline, Purpose purpose,
                                               Reporter reporter) {
  const config::Wal& wal = outline.wal;
  if (purpose == Purpose::kCreateOrChange) RETURN_IF_ERROR(storage::CreateFolder(wal.path));
  const Lock::User user = purpose == Purpose::kRead ? Lock::User::kReader : Lock::User::kWriter;
  const Instant deadline = Now() + kPatience;
  for (auto patience = 0ms; Now() < deadline; patience = 200ms) {
    Result<Lock> lock = Lock::Take(wal.path, user, patience);
    if (lock.ok()) return OpenStopped(*std::move(lock), outline, purpose, std::move(reporter));
    if (lock.status().code() == Code::kNotFound) return NoLog(wal.path);
    if (lock.status().code() != Code::kAborted) {
      return Fail(lock.status().code(), "{}; run this as the log's owner, or as root",
                  Message(lock.status()));
    }
    if (auto session = ConnectToRelay(wal.path)) return session;
  }
  return Fail(Code::kUnavailable,
              "the log in {} is in use, but no relay answers there. One may be rebuilding it, or "
              "another command changing it",
              wal.path.string());
}

Status RunCommand(const config::Wal& wal, const wire::Command& command, const OnReply& on_reply) {
  return (command.has_verify() ? VerifyStore : RunOnce)(wal, command, on_reply);
}

Result<storage::Salvaged> SalvageStopped(const config::Wal& wal) {
  if (!storage::HoldsStore(wal.path)) return NoLog(wal.path);
  const auto lock = Lock::Take(wal.path, Lock::User::kWriter, 2s);
  if (!lock.ok()) return Within("stop the relay first", lock.status());
  RETURN_IF_ERROR(BecomeOwner(wal.path));
  // Opening it shows whether files were deleted, which is then the cause in the loss records.
  const Status opened =
      storage::OpenRocksEngine({wal.path, wal.max_size, /*read_only=*/true}).status();
  return storage::Salvage({wal.path, wal.max_size}, storage::Keep::kEverything,
                          storage::DamageOf(opened).value_or(storage::Damage::kCorruption));
}

std::string DescribeUnplaced(const storage::Salvaged& salvaged) {
  return fmt::format("LOST {} whose source and partition are no longer known; {} still has them",
                     Counted(salvaged.unplaced_blocks, "block"), salvaged.original.string());
}

}  // namespace forebay::control
