// Watches what reaches the disk and the checkpoint store, and holds it to the relay's promises.
#pragma once

#include "storage/log/skips.h"
#include "tests/simulation/sinks.h"
#include "tests/simulation/sources.h"

namespace forebay::simulation {

// The records that a dead letter's event still owes.
std::vector<std::string> MissingRecords(const storage::Event& event);

class Auditor {
 public:
  Auditor(World& world, Hub& hub, const Store& store) : world_(world), hub_(hub), store_(store) {}

  // One atomic write that the disk has kept.
  void OnSynced(std::span<const storage::Mutation> batch);
  // No checkpoint passes an event that is neither in the table nor among the store's own skips.
  void CheckCheckpoints() const;
  // `records` are those that the log has now.
  void CheckLossesStayOnRecord(const std::vector<storage::Skip>& records) const;

  // It is in the table, or has become a dead letter, or has a loss record.
  bool AccountedFor(const std::string& body) const;
  bool AccountedFor(const std::string& partition, std::int64_t created_at_ms,
                    storage::Sequence sequence, const std::string& body) const;
  // How many numbers of the log have held this event.
  int TimesStored(const std::string& body) const;
  int losses() const { return static_cast<int>(losses_.size()); }

  std::set<storage::SkipCause> allowed_causes;  // of loss, given the faults and commands so far
  bool table_has_refused_all = false;
  bool letters_have_own_ids = false;  // as under routes or fresh_first
  // A dead letter has left the log, so a store that was never told of it cannot be told any more.
  bool letters_were_removed = false;

 private:
  using Position = std::pair<storage::LaneId, storage::Sequence>;

  void OnBlock(const storage::Entry& entry);
  void OnDeadLetters(const storage::Entry& entry);
  void OnLoss(const storage::Skip& loss);
  // Checks the events that the lane's cursors have passed since the last call.
  void CheckPassed(const storage::Lane& lane, storage::Sequence through);

  World& world_;
  Hub& hub_;
  const Store& store_;
  storage::Block block_;
  std::map<storage::LaneId, storage::Lane> lanes_;
  std::map<storage::LaneId, std::map<storage::Sequence, std::string>> stored_;
  std::map<Position, std::vector<std::string>>
      owed_by_retries_;  // of those that lack only some records
  std::map<storage::LaneId, storage::Sequence> checked_through_;
  std::set<Position> letters_;
  std::map<Position, storage::Skip> losses_;  // by where each begins
  std::set<Position> lost_positions_;
  std::set<std::string> lost_;
  std::vector<storage::Lane> refetches_;
};

}  // namespace forebay::simulation
