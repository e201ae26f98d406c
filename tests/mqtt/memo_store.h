#pragma once

#include "relay/ledger/source_state.h"
#include "tests/support/basics.h"
#include "tests/support/memory_engine.h"

namespace forebay::testing {

// A log in memory, for the memos of a state machine that a test restarts.
class MemoStore {
 public:
  relay::SourceState state() const { return {*log_, "s"}; }
  void Write(const std::vector<storage::Mutation>& memos) {
    log_->Stage([&](storage::Change& change) {
      for (const storage::Mutation& memo : memos) change.Write(memo);
    });
    EXPECT_TRUE(log_->Commit().ok());
  }

 private:
  MemoryDisk disk_;
  std::unique_ptr<storage::Log> log_ =
      Must(storage::Log::Open(std::make_unique<MemoryEngine>(disk_), {"id"}));
};

}  // namespace forebay::testing
