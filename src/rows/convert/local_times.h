// Turns the local times of one event after another into instants.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "rows/convert/arrival_watch.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {

class LocalTimes {
 public:
  // Makes each row of the open event again and throws it away, with its times going to the
  // argument.
  using Survey = std::function<void(LocalTimes&)>;

  // `zone` must outlive it. The `watch` may have seen earlier events.
  LocalTimes(const TimeZone& zone, std::shared_ptr<ArrivalWatch> watch, Survey survey)
      : zone_(zone), watch_(std::move(watch)), survey_(std::move(survey)) {}
  LocalTimes(const LocalTimes&) = delete;
  ~LocalTimes() { TellWatch(); }

  void Open(const std::string& partition, std::int64_t arrived_us);
  void BeginRow(std::size_t record);
  // For the next value of `slot` in the row. Fails if the time was skipped or stays ambiguous.
  Result<std::int64_t> ToUtc(const Slot& slot, std::int64_t local_us);

 private:
  // The local times that the open event has for one slot.
  struct Column {
    std::string path;
    std::optional<Passes> newest;
    std::size_t taken_in_row = 0;
    // From the survey.
    std::vector<std::size_t> records;
    std::vector<Passes> times;
    std::vector<std::optional<std::int64_t>> instants;
  };

  void Resolve();
  void TellWatch();

  const TimeZone& zone_;
  const std::shared_ptr<ArrivalWatch> watch_;
  const Survey survey_;
  std::map<std::size_t, Column> columns_;  // by the slot's index

  std::string partition_;
  std::int64_t arrived_us_ = 0;
  std::size_t record_ = 0;
  bool surveying_ = false;
  bool resolved_ = false;
};

}  // namespace forebay::rows
