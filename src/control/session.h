// Runs commands on a log: through the relay if one is running, and otherwise by opening the store.
#pragma once

#include <memory>

#include "config/config.h"
#include "control/execute.h"
#include "storage/salvage/salvage.h"

namespace forebay::control {

// Makes new files private. Run as root, the process becomes the folder's owner, for good: files
// that root left there would lock the relay out.
Status BecomeOwner(const std::filesystem::path& folder);

// While one is open on a stopped log, a relay that starts there waits. So do not keep it while
// waiting for a person or a pipe.
class Session {
 public:
  // Run as root, a session that may change a stopped log first becomes its owner.
  enum class Purpose { kRead, kChange, kCreateOrChange };
  // Gives the status of a log that no relay has open.
  using Reporter = std::function<std::string(const relay::Context&)>;

  static Result<std::unique_ptr<Session>> Open(const config::Outline& outline, Purpose purpose,
                                               Reporter reporter = {});
  virtual ~Session() = default;

  virtual Status Execute(const wire::Command& command, const OnReply& on_reply) = 0;
  virtual bool has_relay() const { return true; }
  // Gives back the space that changes have freed, unless a relay is there to do it.
  virtual Status FreeRoom() { return Ok(); }
};

// A session for one command.
Status RunCommand(const config::Wal& wal, const wire::Command& command, const OnReply& on_reply);

// Fails if a relay is running. Run as root, it too becomes the folder's owner.
Result<storage::Salvaged> SalvageStopped(const config::Wal& wal);

// For an operator.
std::string DescribeUnplaced(const storage::Salvaged& salvaged);

}  // namespace forebay::control
