#pragma once

#include <unistd.h>

#include <array>
#include <string>

namespace forebay {

inline std::string HostName() {
  std::array<char, 65> host{};
  ::gethostname(host.data(), host.size() - 1);
  return host.data();
}

}  // namespace forebay
