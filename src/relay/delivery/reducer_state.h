// What both reducers need in order to keep their state in step with the cursor.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {

// One reducer's memos. They are valid only while the keys of config::ReducingDigest stay the same.
class ReducerMemos {
 public:
  ReducerMemos(const Context& context, const config::Source& to);

  // Fails while the log cannot be written, since an earlier reducer's last changes may be waiting.
  Status Load(const std::function<void(std::uint64_t number, ByteReader& value)>& visit) const;
  storage::Mutation Put(std::uint64_t number, std::string_view value) const;
  storage::Mutation Delete(std::uint64_t number) const { return topic_.Delete(NameOf(number)); }

 private:
  std::uint64_t NameOf(std::uint64_t number) const;

  const storage::Log& log_;
  const StateTopic topic_;
  const std::uint64_t rules_;
};

// Deletes the state of the reducers that the source and its routes no longer have. None of them may
// be running.
void ForgetEarlierReducers(const Context& context, const config::Source& source);

// A sample has gone unreduced, since there are more than max_series.
void CountUnreduced(const Context& context, const std::string& destination);

// The changes of each passage that is not settled, oldest first.
template <typename Change>
class PassageChanges {
 public:
  struct Changes {
    std::vector<Change> all;
    std::optional<std::size_t> of_whole_events;  // the first so many, if it ends any event
  };

  // The passage that is being built has `count` changes so far.
  void OnEventEnd(std::size_t count) { of_whole_events_ = count; }
  void OnPassageEnd(std::vector<Change> changes, bool extends) {
    Changes& last = extends ? passages_.back() : passages_.emplace_back();
    if (const auto whole = std::exchange(of_whole_events_, std::nullopt))
      last.of_whole_events = last.all.size() + *whole;
    count_ += changes.size();
    std::ranges::move(changes, std::back_inserter(last.all));
  }
  Changes TakeOldest() {
    Changes oldest = std::move(passages_.at(0));
    passages_.pop_front();
    count_ -= oldest.all.size();
    return oldest;
  }

  bool empty() const { return passages_.empty(); }
  bool has_room() const { return count_ + kWeightOfAPassage * passages_.size() < kMostChanges; }

 private:
  static constexpr std::size_t kMostChanges = 200'000;
  static constexpr std::size_t kWeightOfAPassage = 10;

  std::deque<Changes> passages_;
  std::size_t count_ = 0;
  std::optional<std::size_t> of_whole_events_;
};

}  // namespace forebay::relay
