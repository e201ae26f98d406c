// How a source or a route sends fewer rows than it has records. docs/reducing.md has the rules.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace forebay::config {

struct RowShape;

// How the rows of a format with its own columns make up series, where the config does not say.
struct UsualSeries {
  std::vector<std::string> key;  // the last one names the series; empty if the format has none
  std::vector<std::string> values;
  std::string time;
  std::vector<std::string> qualities;   // on_change sends a row when one of these changes
  std::vector<std::string> window_key;  // samples that differ in one of these never share a window
  // on_change leaves a row out only if this column, if any, has one of `plain_types`.
  std::string type;
  std::vector<std::string> plain_types;
};

struct Deadband {
  double amount = 0;
  bool is_fraction = false;  // of the value that was last sent
};

struct OnChange {
  Deadband deadband;
  // By a value's column in lower case, and by the name of a series. The latter comes first.
  std::map<std::string, Deadband> deadband_of_column;
  std::map<std::string, Deadband> deadband_of_series;
  Duration at_least_every = 15min;
  std::vector<std::string> unknown_tags;  // that have a deadband, but are not in the tags_file
};

struct Window {
  Duration every{};
  Duration grace = 10s;  // how long a window stays open after its end
  // The rows as they would be without the window. The shape that has the window is of its own rows.
  std::shared_ptr<const RowShape> samples;
};

// It has either `on_change` or `window`.
struct Reducing {
  std::vector<std::string> key;
  std::vector<std::string> values;
  std::string time;  // empty for the time at which the event arrived
  std::int64_t max_series = 50'000;
  std::optional<OnChange> on_change;
  std::optional<Window> window;

  const char* name() const { return window ? "window" : "on_change"; }
};

// The columns of a window's row, besides the key and the identity of its first sample.
namespace window_column {
constexpr const char* kStart = "window_start";
constexpr const char* kSeconds = "window_seconds";
constexpr const char* kSamples = "samples";
constexpr const char* kLastAt = "last_at";
constexpr const char* kLastSequence = "last_sequence_number";
constexpr const char* kLastRecord = "last_record_index";
constexpr const char* kNumbering = "numbering";  // only where the log numbers the events
// These follow the name of a value. One that is no number has only kLast.
constexpr const char* kMin = "_min";
constexpr const char* kMax = "_max";
constexpr const char* kMean = "_mean";
constexpr const char* kLast = "_last";
constexpr const char* kCount = "_count";
}  // namespace window_column

}  // namespace forebay::config
