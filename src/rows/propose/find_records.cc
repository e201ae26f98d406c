#include "rows/propose/find_records.h"

#include <algorithm>

#include "base/text.h"
#include "rows/propose/names.h"

namespace forebay::rows {
namespace {

using Steps = std::vector<config::PathStep>;
using StepKind = config::PathStep::Kind;

// How many places inside `seen` have numbers that measure something, without those in `except`.
std::int64_t CountReadings(const SeenValues& seen, const SeenValues* except = nullptr) {
  if (&seen == except) return 0;
  std::int64_t count = seen.doubles > 0 && !HoldsTimes(seen, seen.name) && !NamesAnId(seen.name) &&
                               !NamesAVersion(seen.name) && !HasWord(seen.name, {"count", "total"})
                           ? 1
                           : 0;
  for (const SeenValues& member : seen.members) count += CountReadings(member, except);
  for (const SeenValues& item : seen.element) count += CountReadings(item, except);
  return count;
}

bool IsNamedAsSideList(std::string_view name) {
  return HasWord(name, {"alarms", "alerts", "errors", "warnings", "faults", "gateways", "gws", "rx",
                        "metadata", "labels", "links", "neighbors", "neighbours", "hotspots"});
}

// How many lists of objects are inside `object`, and in no other list.
std::int64_t CountLists(const SeenValues& object) {
  std::int64_t count = 0;
  for (const SeenValues& member : object.members) {
    const SeenValues* item = member.items();
    if (item == nullptr) count += CountLists(member);
    count += item != nullptr && item->objects > 0 && !IsNamedAsSideList(member.name) ? 1 : 0;
  }
  return count;
}

// A list of alarms, or of the gateways that heard a radio, goes with a reading and is not one.
bool IsSideList(const SeenValues& list, const SeenValues& around) {
  const SeenValues& item = *list.items();
  const std::int64_t outside = CountReadings(around, &list);
  const auto has_member = [&item](const auto& suits) {
    return std::ranges::any_of(item.members, suits);
  };
  const bool stands_alone = around.members.size() == 1 && outside == 0;
  if (IsNamedAsSideList(list.name)) return !stands_alone;
  if (outside == 0) return false;
  if (has_member([](const SeenValues& member) {
        return HasWord(member.name, {"snr", "lsnr", "gateway"});
      }))
    return true;
  const std::int64_t inside = CountReadings(item);
  const bool has_times =
      has_member([](const SeenValues& member) { return HoldsTimes(member, member.name); });
  const bool is_named_so =
      HasWord(list.name, {"readings", "measurements", "samples", "records", "data", "values",
                          "metrics", "events", "sensors", "points"});
  return inside == 0 || !(has_times || is_named_so || inside > outside);
}

// Its keys are devices, tags or times, so the next event may have others.
bool IsKeyed(const SeenValues& object) {
  if (object.members.empty() || !object.only_objects()) return false;
  const SeenValues keys = KeysOf(object);
  if (keys.all_times() || keys.all_epochs()) return true;
  const auto entry_of = [](const SeenValues& member) {
    return member.items() != nullptr && member.empty_arrays == 0 ? member.items() : &member;
  };
  const SeenValues& first = *entry_of(object.members.front());
  const auto is_like_first = [&](const SeenValues& member) {
    const SeenValues& entry = *entry_of(member);
    return entry.objects > 0 && entry.scalars + entry.arrays == 0 &&
           (&entry == &member) == (&first == &object.members.front()) &&
           std::ranges::find_first_of(entry.members, first.members, {}, &SeenValues::name,
                                      &SeenValues::name) != entry.members.end();
  };
  const auto is_data = [&object](const SeenValues& member) {
    return !IsWord(member.name) || member.name.find_first_of("0123456789") != std::string::npos ||
           member.places < object.objects || member.items() != nullptr;
  };
  return object.members.size() > 1 && std::ranges::all_of(object.members, is_like_first) &&
         std::ranges::any_of(object.members, is_data);
}

bool IsInEvery(const SeenValues& member, const SeenValues& object) {
  return member.places == object.objects && member.empty_arrays == 0 &&
         member.name == Printable(member.name);
}

struct Candidate {
  Steps steps;  // from where the search began
  std::int64_t size = 0;
  std::vector<std::string> partners;  // the names of the lists beside it
};

// Lists of values that are as long as a list of times beside them.
Candidate FindParallelLists(const SeenValues& object) {
  const auto is_list_of_values = [&object](const SeenValues& member) {
    const SeenValues* item = member.items();
    return IsInEvery(member, object) && !member.repeats && item != nullptr &&
           item->objects + item->arrays == 0;
  };
  const auto times = std::ranges::find_if(object.members, [&](const SeenValues& member) {
    return is_list_of_values(member) && HoldsTimes(*member.items(), member.name);
  });
  if (times == object.members.end()) return {};
  Candidate found{{{StepKind::kName, times->name}, {StepKind::kEach}}, times->items()->scalars};
  for (const SeenValues& member : object.members) {
    if (&member != &*times && is_list_of_values(member) && member.lengths == times->lengths)
      found.partners.push_back(member.name);
  }
  return found.partners.empty() ? Candidate() : found;
}

// The longest list of records inside `object`, which is `around` or lies in it.
Candidate FindLongest(const SeenValues& object, const SeenValues& around) {
  if (IsKeyed(object) && CountReadings(around, &object) <= CountReadings(object) / 2)
    return {{{.kind = StepKind::kEach, .dotted = true}}, std::ssize(object.members)};
  Candidate longest = FindParallelLists(object);
  for (const SeenValues& member : object.members) {
    if (!IsInEvery(member, object)) continue;
    Candidate found;
    const SeenValues* item = member.items();
    if (member.only_objects()) {
      found = FindLongest(member, around);
    } else if (item != nullptr && item->objects > 0 && item->scalars + item->arrays == 0 &&
               !IsSideList(member, around)) {
      found = {{{StepKind::kEach}}, item->objects};
    }
    found.steps.insert(found.steps.begin(), {StepKind::kName, member.name});
    if (found.size > longest.size) longest = std::move(found);
  }
  return longest;
}

}  // namespace

bool HoldsTimes(const SeenValues& seen, std::string_view name) {
  return seen.all_times() || seen.typed_as_time || (seen.all_epochs() && NamesAMoment(name));
}

SeenValues KeysOf(const SeenValues& object) {
  static const config::ValueRules kNoRules;
  SeenValues keys;
  formats::NestedJson json;
  for (const SeenValues& member : object.members) {
    json.Clear();
    keys.Add(Value::Field(member.name), json, ColumnRules(kNoRules, ""));
  }
  return keys;
}

std::optional<Records> FindRecords(const Survey& survey) {
  constexpr std::size_t kMostSteps = 32;
  Records records;
  Steps& steps = records.path.steps;
  std::size_t implied = 0;  // an array of documents needs no `records`
  while (records.partners.empty() && steps.size() < kMostSteps) {
    const SeenValues here = survey(steps);
    const SeenValues* item = here.repeats ? nullptr : here.items();
    if (item != nullptr && item->only_objects() && here.empty_arrays == 0) {
      if (steps.empty()) implied = 1;
      steps.push_back({StepKind::kEach});
      continue;
    }
    const Candidate found = here.only_objects() ? FindLongest(here, here) : Candidate();
    // If one of two lists were the records, the other would be lost whenever that one is empty.
    if (found.size == 0 || (!found.steps.back().dotted && CountLists(here) > 1)) break;
    steps.insert(steps.end(), found.steps.begin(), found.steps.end());
    for (const std::string& name : found.partners) {
      Steps& partner = records.partners.emplace_back(records.path).steps;
      partner.back().kind = StepKind::kOwnIndex;
      partner[partner.size() - 2].name = name;
    }
  }
  return steps.size() > implied ? std::optional(records) : std::nullopt;
}

}  // namespace forebay::rows
