#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace forebay::relay {

// Something that one kind of source counts. The kind declares it, and the status, its JSON and the
// metrics show it.
struct Counter {
  // The member of a source's JSON. The metric is forebay_NAME_total.
  const char* name = "";
  const char* help = "";
  // `forebay status` prints these, as in "skipped  3 gaps".
  const char* heading = "";
  const char* noun = "";
  // The metric's label, if it is counted for each value of one.
  const char* label = nullptr;
  // Only for a count of senders that were turned away, which keeps the source from being ok for a
  // while. It gives the prefix of the health part that reports this value of the label.
  const char* (*refusal_part)(const std::string& value) = nullptr;
};
using Counters = std::vector<Counter>;

// What one counter has counted, by the value of its label; under "" if it has no label.
using Counts = std::map<std::string, std::int64_t>;

}  // namespace forebay::relay
