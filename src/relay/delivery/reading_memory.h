// Divides the memory for opened blocks and split events among all the sources of a process.
#pragma once

#include <atomic>
#include <cstddef>
#include <list>

#include "base/mutex.h"

namespace forebay::relay {

// For any thread. It must outlive its claims and its readers.
class ReadingMemory {
 public:
  struct Sizes {
    std::size_t for_blocks = 16 << 20;  // with the small events that are kept split
    std::size_t for_large_events = 64 << 20;
    std::size_t small_event = 4 << 20;  // one that might need more is large
  };

  // A place in the queue for the memory of large events, and then that memory. Claims are granted
  // in order. One that is larger than all the memory is granted when it is alone.
  class Claim {
   public:
    Claim(ReadingMemory& memory, std::size_t bytes);
    Claim(const Claim&) = delete;
    ~Claim();

    bool granted() const { return granted_; }
    // Replaces the estimate with what the event turned out to need.
    void Resize(std::size_t bytes);

   private:
    friend class ReadingMemory;

    ReadingMemory& memory_;
    std::size_t bytes_;  // the memory's lock guards it
    std::atomic<bool> granted_ = false;
  };

  ReadingMemory() = default;
  explicit ReadingMemory(Sizes sizes) : sizes_(sizes) {}

  const Sizes& sizes() const { return sizes_; }
  bool some_claim_waits() const;

  // The readers that hold any block have equal shares.
  void AddReader() { ++readers_; }
  void RemoveReader() { --readers_; }
  std::size_t share() const { return sizes_.for_blocks / std::max<std::size_t>(readers_, 1); }

 private:
  void Grant() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Sizes sizes_{};
  std::atomic<std::size_t> readers_ = 0;
  mutable Mutex mutex_;
  std::list<Claim*> claims_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
