#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/section.h"
#include "sources/files/pattern.h"

namespace forebay::files {

enum class Mode { kTail, kWhole };
enum class AfterRead { kKeep, kDelete, kMove };

struct Options {
  std::vector<Pattern> patterns;
  std::string paths_as_written;
  Mode mode = Mode::kTail;
  AfterRead after_read = AfterRead::kKeep;
  std::string move_to;  // as written
  Duration poll_interval = 1s;
  Duration settle = 10s;

  bool tails() const { return mode == Mode::kTail; }
  bool Wants(std::string_view path) const;
  // The folder that `move_to` means for files below `root`.
  std::string MoveFolder(const std::string& root) const;
};

// As in config::SourceKind.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
void CheckShape(config::Section& section, config::RowShape& shape);
bool RenewPrivatePaths(const config::Source& running, const config::Source& next);
void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier);

}  // namespace forebay::files
