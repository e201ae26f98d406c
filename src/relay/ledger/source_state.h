// What a source remembers across restarts, such as its subscriptions or the keys of recent
// requests. The log lists the topics that each source has opened. So the state is renamed and
// removed with its source, by code that knows nothing of the source's kind.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "storage/log/log.h"
#include "storage/log/memos.h"

namespace forebay::relay {

// Offer these with the events that caused them, and both are stored in one commit.
using StateChanges = std::vector<storage::Mutation>;

// The memos of one source on one topic. Thread-safe.
class StateTopic {
 public:
  StateTopic(storage::Log& log, storage::Memos memos) : log_(log), memos_(memos) {}

  // These two only describe a change.
  storage::Mutation Put(const storage::Memo& memo) const { return memos_.Put(memo); }
  storage::Mutation Delete(std::uint64_t name) const { return memos_.Delete(name); }
  // Deletes a memo of about `bytes` with the next commit. A power cut may bring it back.
  void Discard(std::uint64_t name, std::int64_t bytes) const;

  // These two read what is committed.
  Status ForEach(const std::function<void(storage::Memo)>& visit) const;
  bool SurelyHas(std::uint64_t name) const;

 private:
  storage::Log& log_;
  const storage::Memos memos_;
};

class SourceState {
 public:
  SourceState(storage::Log& log, std::string source) : log_(log), source_(std::move(source)) {}

  // Stored logs depend on the name of a topic, so it must never change.
  StateTopic Open(std::string_view topic) const;

  // The next two are for a source that is not running, and see only what is committed.
  // Stages the removal of all of its state.
  Status Remove() const;
  // The changes that give its state to the source `heir`. If the heir has run already, it keeps
  // its own state, which its sessions depend on, and this state is only removed.
  Result<StateChanges> Bequeath(const std::string& heir) const;

 private:
  Result<std::vector<std::string>> Topics() const;

  storage::Log& log_;
  const std::string source_;
};

}  // namespace forebay::relay
