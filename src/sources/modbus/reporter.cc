#include "sources/modbus/reporter.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace forebay::modbus {
namespace {

constexpr const char* kRefusedTagsJob = "tags of ";

std::string JobOfUnit(int unit) { return fmt::format("unit {} of ", unit); }

// These last until somebody mends the config.
bool BlamesTheTag(Fault fault) { return fault != Fault::kNone && fault <= Fault::kIllegalValue; }

}  // namespace

void Reporter::Note(const Outcome& outcome) {
  link_is_down_ = outcome.fault == Fault::kNoConnection;
  auto index = static_cast<std::size_t>(outcome.tags.data() - tags_.data());
  for (const std::size_t end = index + outcome.tags.size(); index < end; ++index)
    changed_ |= std::exchange(faults_[index], outcome.fault) != outcome.fault;
}

void Reporter::Report(const Status& link_failure) {
  if (link_is_down_) {
    said_fine_ = false;
    port_.Trouble(Within("no connection to " + address_, link_failure));
  } else if (!std::exchange(said_fine_, true)) {
    port_.Fine(fmt::format("polling {} at {}", Counted(std::ssize(tags_), "tag"), address_));
  }
  if (!std::exchange(changed_, false)) return;
  ReportUnits();
  ReportRefusals();
}

void Reporter::ReportHeld(const Status& cause) {
  said_fine_ = false;
  port_.Trouble(cause);
}

void Reporter::ReportUnits() {
  std::map<int, Fault> failing;
  for (std::size_t i = 0; i < tags_.size(); ++i) {
    const Fault fault = faults_[i];
    if (fault != Fault::kNone && !BlamesTheTag(fault) &&
        (fault != Fault::kNoConnection || !link_is_down_))
      failing.emplace(tags_[i].span.unit, fault);
  }
  for (const int unit : std::exchange(units_in_trouble_, {})) {
    if (!failing.contains(unit)) port_.Recovered(JobOfUnit(unit));
  }
  for (const auto& [unit, fault] : failing) {
    units_in_trouble_.insert(unit);
    port_.Trouble(Fail(Code::kUnavailable, "{}, so its rows are bad", Describe(fault)),
                  JobOfUnit(unit));
  }
}

void Reporter::ReportRefusals() {
  const auto first = std::ranges::find_if(faults_, BlamesTheTag);
  if (first == faults_.end()) return port_.Recovered(kRefusedTagsJob);
  const Tag& tag = tags_[static_cast<std::size_t>(first - faults_.begin())];
  const auto others = std::ranges::count_if(faults_, BlamesTheTag) - 1;
  port_.Trouble(
      Fail(Code::kFailedPrecondition,
           "unit {} refuses the tag {} ({}){}; the other tags are read, and `forebay check` says "
           "more",
           tag.span.unit, tag.name, Describe(*first),
           others > 0 ? ", and " + Counted(others, "more tag") + " had a refusal" : ""),
      kRefusedTagsJob);
}

}  // namespace forebay::modbus
