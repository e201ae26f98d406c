#pragma once

#include "storage/log/block.h"
#include "storage/log/checksum.h"
#include "storage/log/engine.h"
#include "storage/log/skips.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

// Visits the loss records and the events that a write to the disk holds.
inline void VisitWritten(std::span<const storage::Mutation> batch,
                         const std::function<void(const storage::Skip&)>& on_loss,
                         const std::function<void(const storage::Event&)>& on_event) {
  for (const storage::Mutation& mutation : batch) {
    const storage::Tag tag = storage::TagOf(mutation.key);
    if (mutation.kind != storage::Mutation::Kind::kPut) continue;
    storage::Entry entry{mutation.key, mutation.value};
    storage::ToggleKeyChecksum(entry.key, entry.value);
    if (tag == storage::Tag::kLoss)
      std::ranges::for_each(storage::DecodeSkips(entry).value(), on_loss);
    if (tag != storage::Tag::kBlock) continue;
    storage::Block block;
    Require(block.Open(entry.value).ok(), "a block is written whole");
    for (const storage::Event& event : block.After(-1)) on_event(event);
  }
}

}  // namespace forebay::simulation
