// The socket in the log's folder, through which the folder's owner reaches a running relay.
#pragma once

#include <filesystem>
#include <memory>

#include "control/session.h"

namespace forebay::control {

// Serves until destroyed. The caller must hold the folder's lock.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(const std::filesystem::path& folder, Host host);
  virtual ~Server() = default;
};

// Null if no relay is listening.
std::unique_ptr<Session> ConnectToRelay(const std::filesystem::path& folder);

}  // namespace forebay::control
