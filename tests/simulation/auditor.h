// Watches what reaches the disk and the checkpoint store, and holds it to the relay's promises.
#pragma once

#include <algorithm>

#include "relay/ledger/reset.h"
#include "storage/log/records.h"
#include "tests/simulation/sinks.h"
#include "tests/simulation/sources.h"

namespace forebay::simulation {

class Auditor {
 public:
  Auditor(World& world, Hub& hub, const Store& store) : world_(world), hub_(hub), store_(store) {}

  // One atomic write that the disk has kept.
  void OnSynced(std::span<const storage::Mutation> batch) {
    using storage::Tag;
    std::vector<storage::Lane> lanes;
    for (const storage::Mutation& mutation : batch) {
      if (mutation.kind != storage::Mutation::Kind::kPut) continue;
      storage::Entry entry{mutation.key, mutation.value};
      storage::ToggleTie(entry.key, entry.value);
      const Tag tag = storage::TagOf(entry.key);
      if (tag == Tag::kBlock) OnBlock(storage::SourceOf(mutation.space), entry);
      if (tag == Tag::kLane) lanes.push_back(*storage::DecodeLane(entry));
      if (tag == Tag::kLoss) OnLoss(storage::LaneOf(entry.key), *storage::DecodeSkip(entry));
      if (tag != Tag::kDeadLetter) continue;
      const storage::DeadLetter letter = *storage::DecodeDeadLetter(entry);
      const std::string body = BodyOf(letter.origin.source, letter.event);
      Require(!body.starts_with("good") || table_has_refused_all, "a good event is no dead letter",
              body);
      world_.dead_letters.insert(body);
    }
    for (const storage::Lane& lane : lanes) {
      if (lane.parent != 0) fetched_again_.push_back(lane);
    }
    for (const storage::Lane& lane : lanes) CheckPositions(lane);
  }

  // No checkpoint passes an event that is neither in the table nor among the store's own skips.
  void CheckCheckpoints() const {
    for (const auto& [id, checkpoint] : store_.hub) {
      for (const auto& [created_at_ms, partitions] : hub_.generations) {
        const std::int64_t current = checkpoint.generation.created_at_ms;
        for (const auto& [sequence, body] : partitions.at(std::stoi(id)).events) {
          if (created_at_ms > current ||
              (created_at_ms == current && sequence > checkpoint.sequence))
            break;
          Require(
              world_.delivered.contains(body) || Covers(store_.skips, id, created_at_ms, sequence),
              "a checkpoint passes only what is accounted for", body);
        }
      }
    }
  }

  bool AccountedFor(const std::string& body) const {
    return world_.delivered.contains(body) || world_.dead_letters.contains(body) ||
           lost_.contains(body);
  }
  bool AccountedFor(const std::string& partition, std::int64_t created_at_ms,
                    storage::Sequence sequence, const std::string& body) const {
    return AccountedFor(body) || Covers(hub_losses_, partition, created_at_ms, sequence);
  }

  std::set<std::string> excuses;  // a word of each cause of loss that the faults so far allow
  bool table_has_refused_all = false;
  int losses = 0;

 private:
  static bool Covers(const std::vector<storage::Skip>& skips, const std::string& partition,
                     std::int64_t created_at_ms, storage::Sequence sequence) {
    return std::ranges::any_of(skips, [&](const storage::Skip& skip) {
      return skip.origin.partition == partition &&
             skip.origin.generation.created_at_ms == created_at_ms && skip.first <= sequence &&
             (sequence <= skip.last || skip.cause == relay::kRecreatedCause);
    });
  }

  void OnBlock(const std::string& source, const storage::Entry& entry) {
    Require(block_.Open(entry.value).ok(), "a block is written whole");
    for (const storage::Event& event : block_.After(-1)) {
      world_.synced.insert(stored_[storage::LaneOf(entry.key)][event.sequence] =
                               BodyOf(source, event.bytes));
    }
  }

  void OnLoss(storage::LaneId lane, const storage::Skip& loss) {
    ++losses;
    Require(
        std::ranges::any_of(
            excuses, [&](const auto& word) { return loss.cause.find(word) < loss.cause.size(); }),
        "no loss without a destructive fault", loss.cause);
    if (loss.origin.kind == config::kEventHubsKind) hub_losses_.push_back(loss);
    if (loss.cause.find("retention") != std::string::npos ||
        loss.cause.ends_with("no longer has them")) {
      const Hub::Partition& from = hub_.generations.at(loss.origin.generation.created_at_ms)
                                       .at(std::stoi(loss.origin.partition));
      const auto kept = from.events.lower_bound(from.begin);
      Require(kept == from.events.end() || loss.last < kept->first,
              "a loss covers nothing that the hub has");
    }
    for (const auto& [sequence, body] : stored_[lane]) {
      if (loss.first <= sequence && sequence <= loss.last) lost_.insert(body);
    }
  }

  void CheckPositions(const storage::Lane& lane) {
    const storage::Sequence acked = lane.progress.acked.sequence;
    Require(lane.truncated.sequence <= acked && lane.checkpointed.sequence <= acked &&
                acked <= lane.durable.sequence,
            "the positions keep their order");
    std::map<storage::Sequence, std::string>& events = stored_[lane.id];
    for (; !events.empty() && events.begin()->first <= acked; events.erase(events.begin())) {
      const auto& [sequence, body] = *events.begin();
      const bool fetched =
          std::ranges::any_of(fetched_again_, [&, s = sequence](const storage::Lane& again) {
            return again.id > lane.id && again.origin == lane.origin && again.start < s &&
                   s <= again.fetch_through;
          });
      Require(fetched || AccountedFor(lane.origin.partition, lane.origin.generation.created_at_ms,
                                      sequence, body),
              "the acked position passes only what is accounted for", body);
    }
  }

  World& world_;
  Hub& hub_;
  const Store& store_;
  storage::Block block_;
  std::map<storage::LaneId, std::map<storage::Sequence, std::string>>
      stored_;  // and not yet passed
  std::set<std::string> lost_;
  std::vector<storage::Skip> hub_losses_;
  std::vector<storage::Lane> fetched_again_;
};

}  // namespace forebay::simulation
