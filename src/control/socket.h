// The socket in the log's folder, through which the folder's owner reaches a running relay.
#pragma once

#include <filesystem>
#include <memory>

#include "control/execute.h"

namespace forebay::control {

// Serves until destroyed. The caller must hold the folder's lock.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(const std::filesystem::path& folder,
                                               storage::Log& log);
  virtual ~Server() = default;
};

// Sets `reached` unless no relay was listening, in which case nothing has happened.
Status ExecuteRemotely(const std::filesystem::path& folder, const wire::Command& command,
                       const OnReply& on_reply, bool& reached);

}  // namespace forebay::control
