#include "control/reach.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "control/socket.h"
#include "storage/folder_lock.h"
#include "storage/rocks_engine.h"

namespace forebay::control {
namespace {

// Long enough for a relay to finish starting or stopping.
constexpr Duration kPatience = 30s;

// Files that root left in the store would lock the relay out of it.
Status BecomeOwner(const std::filesystem::path& folder) {
  struct stat about{};
  if (::geteuid() != 0 || ::stat(folder.c_str(), &about) != 0 || about.st_uid == 0) return Ok();
  if (::setgroups(0, nullptr) == 0 && ::setgid(about.st_gid) == 0 && ::setuid(about.st_uid) == 0) {
    return Ok();
  }
  return Fail(Code::kPermissionDenied, "cannot act as the log's owner: {}", ErrnoText(errno));
}

Status NoLog(const std::filesystem::path& folder) {
  return Fail(Code::kNotFound, "there is no log in {}", folder.string());
}

Status OpenAndExecute(const std::filesystem::path& folder, std::int64_t max_size,
                      const wire::Command& command, const OnReply& on_reply) {
  if (!storage::HoldsStore(folder)) return NoLog(folder);
  if (ChangesLog(command)) RETURN_IF_ERROR(BecomeOwner(folder));
  ASSIGN_OR_RETURN(auto engine, storage::OpenRocksEngine({folder, max_size, !ChangesLog(command)}));
  ASSIGN_OR_RETURN(const auto log, storage::Log::Open(std::move(engine), {.max_size = max_size}));
  RETURN_IF_ERROR(Execute(*log, command, on_reply));
  return ChangesLog(command) ? log->Reclaim() : Ok();
}

Status ExecuteLocally(const std::filesystem::path& folder, std::int64_t max_size,
                      const wire::Command& command, const OnReply& on_reply) {
  if (!command.has_verify()) return OpenAndExecute(folder, max_size, command, on_reply);
  std::vector<wire::Reply> ranges;
  Status status = OpenAndExecute(folder, max_size, command, [&](const wire::Reply& range) {
    ranges.push_back(range);
    return Ok();
  });
  if (storage::IsStoreDamage(status)) {
    ASSIGN_OR_RETURN(const auto missing, storage::FindMissing(folder));
    ranges.clear();
    std::ranges::transform(missing, std::back_inserter(ranges), ToReply);
  }
  for (const wire::Reply& range : ranges) RETURN_IF_ERROR(on_reply(range));
  return status;
}

}  // namespace

Result<storage::Salvaged> SalvageStopped(const std::filesystem::path& folder,
                                         std::int64_t max_size) {
  if (!storage::HoldsStore(folder)) return NoLog(folder);
  const auto lock = storage::FolderLock::Take(folder, storage::FolderLock::User::kWriter, 2s);
  if (!lock.ok()) return Within("stop the relay first", lock.status());
  RETURN_IF_ERROR(BecomeOwner(folder));
  return storage::Salvage({folder, max_size}, storage::Keep::kEverything);
}

Status Reach(const std::filesystem::path& folder, std::int64_t max_size,
             const wire::Command& command, const OnReply& on_reply) {
  using Lock = storage::FolderLock;
  const Lock::User user = ChangesLog(command) ? Lock::User::kWriter : Lock::User::kReader;
  const Instant deadline = Now() + kPatience;
  for (auto patience = 0ms; Now() < deadline; patience = 200ms) {
    const Result<Lock> lock = Lock::Take(folder, user, patience);
    if (lock.ok()) return ExecuteLocally(folder, max_size, command, on_reply);
    if (lock.status().code() == Code::kNotFound) return NoLog(folder);
    if (lock.status().code() != Code::kAborted) return lock.status();
    bool reached = false;
    RETURN_IF_ERROR(ExecuteRemotely(folder, command, on_reply, reached));
    if (reached) return Ok();
  }
  return Fail(Code::kUnavailable,
              "the log in {} is in use, but no relay answers there; run this as the log's owner",
              folder.string());
}

}  // namespace forebay::control
