#include "relay/delivery/reading_memory.h"

namespace forebay::relay {

ReadingMemory::Claim::Claim(ReadingMemory& memory, std::size_t bytes)
    : memory_(memory), bytes_(bytes) {
  const MutexLock lock(memory_.mutex_);
  memory_.claims_.push_back(this);
  memory_.Grant();
}

ReadingMemory::Claim::~Claim() {
  const MutexLock lock(memory_.mutex_);
  memory_.claims_.remove(this);
  memory_.Grant();
}

void ReadingMemory::Claim::Resize(std::size_t bytes) {
  const MutexLock lock(memory_.mutex_);
  bytes_ = bytes;
  memory_.Grant();
}

void ReadingMemory::Grant() {
  std::size_t bytes = 0;
  for (Claim* claim : claims_) {
    bytes += claim->bytes_;
    if (bytes > sizes_.for_large_events && claim != claims_.front()) return;
    claim->granted_ = true;
  }
}

bool ReadingMemory::some_claim_waits() const {
  const MutexLock lock(mutex_);
  return !claims_.empty() && !claims_.back()->granted();
}

}  // namespace forebay::relay
