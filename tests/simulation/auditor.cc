#include "tests/simulation/auditor.h"

#include <algorithm>
#include <ranges>

#include "relay/ledger/causes.h"
#include "storage/log/remainder.h"

namespace forebay::simulation {
namespace {

using storage::Lane;
using storage::Sequence;
using storage::Skip;
using storage::SkipCause;

bool Covers(const Skip& skip, const std::string& partition, std::int64_t created_at_ms,
            Sequence sequence) {
  return skip.first <= sequence &&
         (sequence <= skip.last || skip.cause == SkipCause::kSourceRecreated) &&
         skip.origin.generation.created_at_ms == created_at_ms &&
         skip.origin.partition == partition && skip.origin.kind == kHubKind;
}

}  // namespace

std::vector<std::string> MissingRecords(const storage::Event& event) {
  const std::vector<std::string> records = RecordsOf(BodyOf(event.bytes));
  const auto remainder = storage::DecodeRemainder(event.remainder);
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!remainder || remainder->missing.at(i)) missing.push_back(records[i]);
  }
  return missing;
}

void Auditor::OnSynced(std::span<const storage::Mutation> batch) {
  using storage::Tag;
  std::vector<Lane> changed;
  std::vector<storage::LaneId> deleted;
  std::vector<Skip> losses;
  for (const storage::Mutation& mutation : batch) {
    const Tag tag = storage::TagOf(mutation.key);
    if (mutation.kind != storage::Mutation::Kind::kPut) {
      if (tag == Tag::kLane) deleted.push_back(storage::LaneOf(mutation.key));
      continue;
    }
    storage::Entry entry{mutation.key, mutation.value};
    storage::ToggleKeyChecksum(entry.key, entry.value);
    if (tag == Tag::kBlock) OnBlock(entry);
    if (tag == Tag::kLane) changed.push_back(storage::DecodeLane(entry).value());
    if (tag == Tag::kDeadLetterGroup) OnDeadLetters(entry);
    if (tag == Tag::kLoss)
      std::ranges::copy(storage::DecodeSkips(entry).value(), std::back_inserter(losses));
  }
  for (const Skip& loss : losses) OnLoss(loss);
  for (const Lane& lane : changed) {
    if (lane.purpose == storage::Purpose::kRefetch && !lanes_.contains(lane.id))
      refetches_.push_back(lane);
    lanes_[lane.id] = lane;
  }
  for (const Lane& lane : changed) {
    Require(lane.truncated.sequence <= lane.acked() && lane.checkpointed.sequence <= lane.acked() &&
                lane.acked() <= lane.durable.sequence,
            "the positions keep their order");
    CheckPassed(lane, lane.acked());
  }
  for (const storage::LaneId id : deleted) {
    if (lanes_.contains(id)) CheckPassed(lanes_[id], storage::kLastPossible);
  }
}

void Auditor::CheckCheckpoints() const {
  for (const auto& [id, checkpoint] : store_.hub) {
    for (const auto& [created_at_ms, partitions] : hub_.generations) {
      const std::int64_t current = checkpoint.generation.created_at_ms;
      for (const auto& [sequence, body] : partitions.at(std::stoi(id)).events) {
        if (created_at_ms > current || (created_at_ms == current && sequence > checkpoint.sequence))
          break;
        if (world_.delivered.contains(body) ||
            (letters_were_removed && world_.dead_letters.contains(body)))
          continue;
        Require(std::ranges::any_of(
                    store_.skips,
                    [&](const Skip& skip) { return Covers(skip, id, created_at_ms, sequence); }),
                "a checkpoint passes only what is accounted for",
                fmt::format("{}, sequence {} of partition {}", body, sequence, id));
      }
    }
  }
}

void Auditor::CheckLossesStayOnRecord(const std::vector<Skip>& records) const {
  if (std::ranges::any_of(records, &Skip::summary)) return;
  for (const Skip& loss : losses_ | std::views::values) {
    const auto covers = [&](const Skip& record) {
      return record.lane == loss.lane && record.first <= loss.first && loss.last <= record.last;
    };
    Require(std::ranges::count_if(records, covers) == 1, "a loss stays on record, once",
            fmt::format("{} to {} of lane {}", loss.first, loss.last, loss.lane));
  }
}

bool Auditor::AccountedFor(const std::string& body) const {
  return world_.delivered.contains(body) || world_.dead_letters.contains(body) ||
         lost_.contains(body);
}

bool Auditor::AccountedFor(const std::string& partition, std::int64_t created_at_ms,
                           Sequence sequence, const std::string& body) const {
  return AccountedFor(body) || std::ranges::any_of(losses_, [&](const auto& entry) {
           return Covers(entry.second, partition, created_at_ms, sequence);
         });
}

int Auditor::TimesStored(const std::string& body) const {
  int times = 0;
  for (const auto& [lane, events] : stored_)
    times += static_cast<int>(std::ranges::count(events | std::views::values, body));
  return times;
}

void Auditor::OnBlock(const storage::Entry& entry) {
  Require(block_.Open(entry.value).ok(), "a block is written whole");
  const storage::LaneId lane = storage::LaneOf(entry.key);
  for (const storage::Event& event : block_.After(-1)) {
    world_.synced.insert(stored_[lane][event.sequence] = BodyOf(event.bytes));
    if (!event.remainder.empty()) owed_by_retries_[{lane, event.sequence}] = MissingRecords(event);
  }
}

void Auditor::OnDeadLetters(const storage::Entry& entry) {
  const storage::DeadLetterGroup group = storage::DecodeDeadLetterGroup(entry).value();
  Require(block_.Open(group.block).ok() && block_.After(-1).size() == group.listing.size(),
          "each dead letter has its event");
  for (const storage::Event& event : block_.After(-1)) {
    const std::string body = BodyOf(event.bytes);
    Require(event.bytes == world_.EventOf(body), "a dead letter is the event as it came", body);
    for (const std::string& record : MissingRecords(event)) {
      Require(!record.starts_with("good") || table_has_refused_all,
              "a good record is in no dead letter", record);
      world_.OnDeadRecord(record);
    }
    letters_.insert({storage::LaneOf(entry.key), event.sequence});
  }
}

void Auditor::OnLoss(const Skip& loss) {
  const auto known = losses_.find({loss.lane, loss.first});
  if (loss.summary() || (known != losses_.end() && known->second.last == loss.last)) return;
  losses_[{loss.lane, loss.first}] = loss;
  Require(allowed_causes.contains(loss.cause), "no loss without a destructive fault",
          relay::DescribeCause(loss));
  if (loss.cause == SkipCause::kExpired || loss.cause == SkipCause::kDamagedAndExpired) {
    const Hub::Partition& from = hub_.generations.at(loss.origin.generation.created_at_ms)
                                     .at(std::stoi(loss.origin.partition));
    const auto kept = from.events.lower_bound(from.begin);
    Require(kept == from.events.end() || loss.last < kept->first,
            "a loss covers nothing that the hub has");
  }
  const auto& events = stored_[loss.lane];
  std::int64_t count = 0;
  for (auto at = events.lower_bound(loss.first); at != events.upper_bound(loss.last);
       ++at, ++count) {
    lost_.insert(at->second);
    lost_positions_.insert({loss.lane, at->first});
  }
  // Only a hub has numbers that never had an event. A block that cannot be read hides its holes.
  const bool exact = !loss.size_unknown() && loss.cause != SkipCause::kDamaged &&
                     !allowed_causes.contains(SkipCause::kDamaged);
  if (exact && (loss.origin.kind != kHubKind || loss.purpose == storage::Purpose::kRetry))
    Require(count == loss.events(), "a loss record names only events that its lane had");
}

void Auditor::CheckPassed(const Lane& lane, Sequence through) {
  const auto& events = stored_[lane.id];
  Sequence& checked = checked_through_.try_emplace(lane.id, storage::kBeforeFirst).first->second;
  for (auto at = events.upper_bound(checked); at != events.end() && at->first <= through; ++at) {
    const auto& [sequence, body] = *at;
    checked = sequence;
    const auto recorded = [&](storage::LaneId id) {
      const bool has_letter = letters_have_own_ids || letters_.contains({id, sequence});
      return (has_letter && world_.dead_letters.contains(at->second)) ||
             lost_positions_.contains({id, sequence});
    };
    // The other records of a retried event are still the business of the lane that it came from.
    const auto owed = owed_by_retries_.find({lane.id, sequence});
    const auto settled = [&](const std::string& record) {
      return world_.rows.contains(record) ||
             ((letters_have_own_ids || letters_.contains({lane.id, at->first})) &&
              (!record.starts_with("good") || table_has_refused_all));
    };
    if (owed != owed_by_retries_.end() && std::ranges::all_of(owed->second, settled)) continue;
    const auto fetches_it = [&](const Lane& again) {
      return again.id > lane.id && again.refetch.parent == lane.original_lane() &&
             again.start < sequence && sequence <= again.refetch.through;
    };
    Require(world_.delivered.contains(body) || recorded(lane.id) ||
                recorded(lane.original_lane()) || std::ranges::any_of(refetches_, fetches_it),
            "a cursor passes only what is accounted for", body);
  }
}

}  // namespace forebay::simulation
