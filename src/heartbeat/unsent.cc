#include "heartbeat/unsent.h"

#include <nlohmann/json.hpp>
#include "base/crypto.h"
#include "base/text.h"
#include "storage/log/memos.h"

namespace forebay::heartbeat {
namespace {

storage::Memos Stored() { return storage::Memos(Digest("unsent heartbeats")); }

std::string Encode(const Beat& beat) {
  return fmt::format("{} {} {}\n{}\n{}", beat.at_us, beat.era.id, beat.era.shift_us, beat.states,
                     Join(beat.rows, "\n"));
}

std::string WithTimesMoved(const std::string& row, std::int64_t by_us) {
  auto json = nlohmann::ordered_json::parse(row);
  json["reported_at"] = json.at("reported_at").get<std::int64_t>() + by_us;
  json.erase(
      "oldest_pending_at");  // that event may be of another boot, which the step leaves alone
  return json.dump();
}

}  // namespace

Status Unsent::Load() {
  return Stored().ForEach(log_.reader(), [this](const storage::Memo& memo) {
    const std::vector<std::string_view> lines = Split(memo.value, '\n');
    if (lines.size() < 3) return;
    std::vector<std::string_view> time = Split(lines[0], ' ');
    time.resize(3);  // a beat may have been stored without its era
    beats_[memo.name] = {
        ParseNumber(time[0]).value_or(0),
        ParseNumber<std::uint64_t>(lines[1]).value_or(0),
        {lines.begin() + 2, lines.end()},
        {ParseNumber<std::uint64_t>(time[1]).value_or(0), ParseNumber(time[2]).value_or(0)}};
    stored_through_ = memo.name;
    next_id_ = memo.name + 1;
  });
}

std::uint64_t Unsent::Add(Beat beat) {
  beats_[next_id_] = std::move(beat);
  Thin();
  return next_id_++;
}

void Unsent::Remove(std::uint64_t id) {
  if (beats_.erase(id) == 0 || id > stored_through_) return;
  log_.Stage(
      [&](storage::Change& change) { change.Write(Stored().Delete(id), storage::Sync::kNo); });
}

bool Unsent::FollowClock(storage::Era era) {
  constexpr std::int64_t kWorthCorrectingUs = 5'000'000;
  bool corrected = false;
  for (auto& [id, beat] : beats_) {
    const std::int64_t change_us = era.shift_us - beat.era.shift_us;
    if (beat.era.id != era.id || std::abs(change_us) < kWorthCorrectingUs) continue;
    corrected = true;
    beat.era = era;
    beat.at_us += change_us;
    for (std::string& row : beat.rows) row = WithTimesMoved(row, change_us);
    if (id > stored_through_) continue;
    const storage::Mutation memo = Stored().Put({id, Encode(beat)});
    log_.Stage([&](storage::Change& change) { change.Write(memo, storage::Sync::kNo); });
  }
  return corrected;
}

void Unsent::Store() {
  // While the log cannot be written, what is staged would pile up in memory.
  if (log_.uncommitted().failing) return;
  for (auto beat = beats_.upper_bound(stored_through_); beat != beats_.end(); ++beat) {
    const storage::Mutation memo = Stored().Put({beat->first, Encode(beat->second)});
    log_.Stage([&](storage::Change& change) { change.Write(memo, storage::Sync::kNo); });
    stored_through_ = beat->first;
  }
}

// The first and the newest always stay. Of the others, the one goes that leaves the shortest gap.
void Unsent::Thin() {
  const auto too_many = [this] {
    std::size_t bytes = 0;
    for (const auto& [id, beat] : beats_) {
      for (const std::string& row : beat.rows) bytes += row.size();
    }
    return beats_.size() > kMaxBeats || bytes > kMaxBytes;
  };
  while (beats_.size() > 2 && too_many()) {
    std::optional<std::tuple<bool, std::int64_t, std::uint64_t>> least;
    for (auto beat = std::next(beats_.begin()); std::next(beat) != beats_.end(); ++beat) {
      const Beat& before = std::prev(beat)->second;
      const std::tuple worth(beat->second.states != before.states,
                             std::abs(std::next(beat)->second.at_us - before.at_us), beat->first);
      least = std::min(worth, least.value_or(worth));
    }
    Remove(std::get<2>(*least));
  }
}

}  // namespace forebay::heartbeat
