// Tells when all that the sources held at the relay's start is acknowledged and checkpointed.
// For one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "relay/context.h"

namespace forebay::relay {

class CatchUp {
 public:
  struct Progress {
    bool done = false;
    std::int64_t events_left = 0;  // as far as is known
  };

  explicit CatchUp(const Context& context) : context_(context) {}
  Progress Check(const std::vector<std::string>& sources);
  // A reload has changed what the source reads.
  void Forget(const std::string& source) { goals_.erase(source); }

 private:
  Progress CheckSource(const std::string& source);

  const Context context_;
  // For each source that has read all that it held, where its lanes ended then.
  std::map<std::string, std::map<storage::LaneId, storage::Sequence>> goals_;
};

}  // namespace forebay::relay
