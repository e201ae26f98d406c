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

// Both need the namespace's mutex.
Answer AnswerCbs(Namespace& space, Claims& claims, std::string_view request);
Answer AnswerManagement(Namespace& space, std::string_view request);

}  // namespace forebay::emulator
