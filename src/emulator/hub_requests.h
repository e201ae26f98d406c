// The namespace's two request nodes, $cbs and $management.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "emulator/hubs.h"

namespace forebay::emulator {

// One connection's claims, by the path they were put for.
using Claims = std::map<std::string, Claim>;

struct Answer {
  std::string reply_to;
  std::string message;
};

// An error's description, as the service ends it.
inline std::string Tracked(const std::string& text) {
  return text + " TrackingId:5e1f-77_G4, SystemTracker:emulator, Timestamp:2026-01-01T00:00:00";
}

// The SDKs tell a missing entity from a passing fault by these words.
inline std::string NotFoundText(const std::string& entity) {
  return "The messaging entity '" + entity + "' could not be found.";
}

Answer AnswerCbs(Namespace& space, Claims& claims, std::string_view request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex);
Answer AnswerManagement(Namespace& space, std::string_view request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex);

}  // namespace forebay::emulator
