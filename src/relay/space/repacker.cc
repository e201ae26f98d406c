#include "relay/space/repacker.h"

#include <algorithm>

namespace forebay::relay {
namespace {

using storage::IndexedBlock;
using storage::Lane;
using storage::Sequence;

constexpr std::size_t kBlocksPerStep = 512;
// A run of small blocks at a lane's end waits until it reaches one of these.
constexpr std::size_t kEnoughBlocks = 256;
constexpr std::int64_t kEnoughBytes = 64 << 10;
// A lane is looked at again once it has grown by so many events.
constexpr Sequence kWorthALook = 32;
constexpr std::size_t kMaxMergedBytes = 256 << 10;

// A block with no events stands for a lost range, and stays apart so that it is never in doubt.
bool IsSmall(const IndexedBlock& block) {
  const std::int64_t events = block.entry.extent.events;
  return events > 0 && (block.bytes < (1 << 10) || (events < 16 && block.bytes < (16 << 10)));
}

// The blocks that become one, or a single block that stays as it is.
struct Piece {
  std::span<const IndexedBlock> blocks;
  std::optional<storage::SealedBlock> merged;
};

// Takes as many of `blocks` as fit one block. A damaged one is left for delivery to deal with.
Result<Piece> Merge(const storage::LogReader& reader, const Lane& lane,
                    std::span<const IndexedBlock> blocks) {
  storage::BlockBuilder builder(blocks.front().entry.extent.after);
  storage::Block block;
  // The lane's shifts go on applying to the new block, so it keeps the times that are stored.
  Lane unshifted = lane;
  unshifted.times = {};
  std::size_t count = 0;
  for (; count < blocks.size() && builder.bytes() < kMaxMergedBytes; ++count) {
    storage::IndexEntry entry = blocks[count].entry;
    const Status loaded = reader.Load(unshifted, entry.extent.last - 1, entry, block);
    if (loaded.code() == Code::kDataLoss || block.bytes() > kMaxMergedBytes ||
        (count > 0 && (entry.extent.after != builder.last() ||
                       lane.times.SpanBeginsAfter(entry.extent.after)))) {
      break;
    }
    RETURN_IF_ERROR(loaded);
    for (const storage::Event& event : block.After(entry.extent.after)) builder.Add(event);
    if (builder.last() < entry.extent.last) builder.PassThrough(entry.extent.last);
  }
  if (count < 2) return Piece{blocks.first(1)};
  return Piece{blocks.first(count), builder.SealCopies(storage::Effort::kThorough)};
}

void Apply(storage::Change& change, storage::LaneId id, Piece piece) {
  Lane& lane = change.Edit(id);
  Lane::Contents& contents = lane.contents;
  storage::IndexEntry entry = piece.blocks.front().entry;
  entry.bytes_before -= contents.repack_saved_bytes;
  contents.repacked_through = piece.blocks.back().entry.extent.last;
  if (!piece.merged) {
    if (contents.repack_saved_bytes != 0)
      change.Write(storage::Put(lane, entry), storage::Sync::kYes);
    return;
  }
  std::int64_t bytes = 0;
  for (const IndexedBlock& block : piece.blocks) bytes += block.bytes;
  entry.extent = piece.merged->extent;
  entry.last_received_at_us = piece.merged->last_received_at_us;
  contents.repack_saved_bytes += bytes - std::ssize(piece.merged->bytes);
  change.Replace(id, entry, std::move(piece.merged->bytes),
                 bytes + std::ssize(piece.blocks) * storage::kBlockOverheadBytes);
}

}  // namespace

Status Repacker::Step(std::int64_t max_bytes) {
  const std::int64_t enough_bytes = std::min(kEnoughBytes, max_bytes / 2);
  std::map<storage::LaneId, Sequence> too_few_at = std::exchange(too_few_at_, {});
  for (const Lane& lane : log_.Lanes()) {
    const Sequence end = lane.durable.sequence;
    const Sequence repacked = lane.contents.repacked_through;
    if (too_few_at.contains(lane.id) && end - too_few_at[lane.id] < kWorthALook) {
      too_few_at_.insert(too_few_at.extract(lane.id));
    }
    if (end - repacked < kWorthALook || too_few_at_.contains(lane.id)) continue;
    // The index is read from the disk, so the last repack must have been committed.
    const std::optional<Lane> staged = log_.FindStaged(lane.id);
    if (!staged || staged->contents.repacked_through != repacked) continue;
    const bool kept = keeps_delivered_ && lane.is_intake();
    const Sequence after = std::max(repacked, kept ? staged->truncated.sequence : staged->acked());
    if (end - after >= kWorthALook && max_bytes >= enough_bytes)
      RETURN_IF_ERROR(RepackLane(lane, after, enough_bytes, max_bytes));
  }
  return Ok();
}

Status Repacker::RepackLane(const Lane& lane, Sequence after, std::int64_t enough_bytes,
                            std::int64_t& allowance) {
  ASSIGN_OR_RETURN(auto blocks, log_.reader().Index(lane, after, kBlocksPerStep));
  std::size_t taken = 0;
  for (; taken < blocks.size() && allowance > 0; ++taken)
    allowance -= IsSmall(blocks[taken]) ? blocks[taken].bytes : 0;
  blocks.resize(taken);
  std::vector<Piece> pieces;
  for (std::span<const IndexedBlock> rest = blocks; !rest.empty();
       rest = rest.subspan(pieces.back().blocks.size())) {
    const auto run = rest.first(std::ranges::find_if_not(rest, IsSmall) - rest.begin());
    std::int64_t bytes = 0;
    for (const IndexedBlock& block : run) bytes += block.bytes;
    if (run.size() == rest.size() && run.size() < kEnoughBlocks && bytes < enough_bytes) {
      if (run.back().entry.extent.last == lane.durable.sequence)
        too_few_at_[lane.id] = lane.durable.sequence;
      allowance += bytes;
      break;
    }
    ASSIGN_OR_RETURN(pieces.emplace_back(),
                     run.size() < 2 ? Piece{rest.first(1)} : Merge(log_.reader(), lane, run));
  }
  log_.Stage([&](storage::Change& change) {
    if (change.Find(lane.id) == nullptr) return;
    for (Piece& piece : pieces) Apply(change, lane.id, std::move(piece));
  });
  return Ok();
}

}  // namespace forebay::relay
