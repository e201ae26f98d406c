// What deploy/forebay.service.in keeps the relay from doing with a folder.
#pragma once

#include <optional>
#include <string>

namespace forebay::files {

constexpr const char* kDropInFolder = "/etc/systemd/system/forebay.service.d";

struct Obstacle {
  std::string problem;
  std::string lines;  // of a drop-in that would remove it
};

// `drop_ins` is the text of those that the service has. `folder` ends in a slash.
std::optional<Obstacle> ObstacleInSandbox(const std::string& folder, bool writes,
                                          const std::string& drop_ins);

}  // namespace forebay::files
