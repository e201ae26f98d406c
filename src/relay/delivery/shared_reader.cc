#include "relay/delivery/shared_reader.h"

#include <algorithm>
#include <bit>

namespace forebay::relay {
namespace {

// So a table that is down, or a source that is idle, soon holds nothing.
constexpr Duration kKeepUnusedFor = 1s;
// While another waits, a large event gives up its turn if it has had a long one, or lies unused, as
// on a slow link. Both go by the time that splitting it took, so that splitting it again and again
// takes only a small share of the time.
constexpr int kLongTurnInSplittings = 20;
constexpr int kUnusedInSplittings = 4;
constexpr Duration kQuickestSplitting = 10ms;
// Other threads grant claims and queue for them.
constexpr Duration kLookAtClaimsEvery = 5ms;
constexpr std::size_t kShortestStride = 128 << 10;
constexpr std::size_t kLongestStride = 2 << 20;
constexpr std::size_t kLargestSpare = 1 << 20;

std::size_t CostOf(const storage::Block& block) {
  constexpr std::size_t kBytesForEachEvent = 80;
  constexpr std::size_t kFixedBytes = 512;
  return kFixedBytes + block.bytes() + kBytesForEachEvent * block.extent().events;
}

}  // namespace

SharedReader::SharedReader(storage::Log& log, const Clock& clock, ReadingMemory& memory,
                           std::size_t routes,
                           std::function<std::unique_ptr<SplitEvent>()> new_split)
    : log_(log),
      clock_(clock),
      memory_(memory),
      all_tables_(TableOfRoute(routes) - 1),
      new_split_(std::move(new_split)) {}

SharedReader::~SharedReader() {
  while (!blocks_.empty()) Drop(blocks_.begin());
}

Result<SharedReader::OpenBlock*> SharedReader::Load(const storage::Lane& lane,
                                                    storage::Sequence after,
                                                    storage::IndexEntry& entry) {
  used_at_ = clock_.Now();
  const auto known =
      index_.find({lane.id, lane.times.revision, entry.extent.after, entry.extent.last});
  if (known != index_.end() && known->second->block_.extent() == entry.extent) {
    blocks_.splice(blocks_.begin(), blocks_, known->second);
  } else {
    OpenBlock open;
    RETURN_IF_ERROR(log_.reader().Load(lane, after, entry, open.block_));
    ++blocks_opened_;
    open.lane_ = lane.id;
    open.times_revision_ = lane.times.revision;
    open.events_ = open.block_.After(storage::kBeforeFirst);
    open.notes_.resize(open.events_.size());
    // Loading may have found another block than `entry` had, since blocks are repacked.
    if (const auto same = index_.find(KeyOf(open)); same != index_.end()) Drop(same->second);
    bytes_ += CostOf(open.block_);
    if (blocks_.empty()) memory_.AddReader();
    blocks_.push_front(std::move(open));
    index_[KeyOf(blocks_.front())] = blocks_.begin();
    Shrink();
  }
  blocks_.front().used_at_ = used_at_;
  return &blocks_.front();
}

void SharedReader::Pass(OpenBlock& block, Tables table) {
  block.passed_ |= table;
  if (block.passed_ == all_tables_) Drop(index_.at(KeyOf(block)));
}

SharedReader::Key SharedReader::KeyOf(const OpenBlock& block) {
  const storage::Extent& extent = block.block_.extent();
  return {block.lane_, block.times_revision_, extent.after, extent.last};
}

bool SharedReader::HasTurn(const OpenBlock& block) const {
  return std::ranges::count(turns_, &block, &Turn::block) > 0;
}

SharedReader::Note& SharedReader::NoteOf(OpenBlock& block, const storage::Event& event) {
  return block.notes_[&event - block.events_.data()];
}

std::size_t SharedReader::WeightOf(const OpenBlock& block, const storage::Event& event) {
  return block.notes_[&event - block.events_.data()].weight;
}

std::size_t SharedReader::stride() const {
  if (all_tables_ == kOwnTable) return SplitEvent::kAnyRoom;
  return std::clamp(memory_.share() / 4, kShortestStride, kLongestStride);
}

SharedReader::Reading SharedReader::Read(OpenBlock& block, const storage::Origin& origin,
                                         const storage::Event& event, Tables table,
                                         Patience patience) {
  Note& note = NoteOf(block, event);
  if (note.weight > 0 && (note.concerned & table) == 0) return {};
  if (!note.split && !Split(block, origin, event, patience)) return {.must_wait = true};
  if (const auto turn = TurnOf(note); turn != turns_.end()) turn->used_at = clock_.Now();
  if ((note.concerned & table) == 0) return {};
  note.inside |= table;
  return {note.split.get()};
}

bool SharedReader::Split(OpenBlock& block, const storage::Origin& origin,
                         const storage::Event& event, Patience patience) {
  Note& note = NoteOf(block, event);
  auto turn = std::ranges::find_if(turns_, [&](const Turn& other) {
    return other.lane == block.lane_ && other.sequence == event.sequence;
  });
  if (turn == turns_.end()) {
    std::unique_ptr<SplitEvent> split = spare_ ? std::move(spare_) : new_split_();
    const std::size_t small = memory_.sizes().small_event;
    if (split->Open(origin, event, small) && split->bytes() <= small) {
      bytes_ += note.split_bytes = split->bytes();
      note.split = std::move(split);
    } else {
      turn = QueueFor(block, event, split->bytes());
    }
  }
  if (turn != turns_.end() && !SplitInTurn(turn, block, origin, event, patience)) return false;
  if (note.weight > 0) return true;
  note.unread = note.concerned = note.split->tables() & all_tables_;
  // As in Finish, only a split for several tables stays in memory.
  const std::size_t kept = std::popcount(note.concerned) > 2 ? note.split->bytes() : 0;
  note.weight = static_cast<std::uint32_t>(
      std::min(kLongestStride, CostOf(block.block_) / block.events_.size() + kept));
  return true;
}

SharedReader::Turns::iterator SharedReader::QueueFor(OpenBlock& block, const storage::Event& event,
                                                     std::size_t bytes) {
  Turn& turn = turns_.emplace_back(memory_, bytes);
  turn.lane = block.lane_;
  turn.after =
      &event == block.events_.data() ? block.block_.extent().after : std::prev(&event)->sequence;
  turn.sequence = event.sequence;
  return std::prev(turns_.end());
}

bool SharedReader::SplitInTurn(Turns::iterator turn, OpenBlock& block,
                               const storage::Origin& origin, const storage::Event& event,
                               Patience patience) {
  if (!turn->claim.granted()) {
    if (patience == Patience::kWait) return false;
    for (Turn& other : turns_) {
      if (!other.claim.granted()) Vacate(other);
    }
  }
  Vacate(*turn);  // the event may be in two blocks, if it was repacked or its time corrected
  const Instant began = clock_.Now();
  turn->block = &block;
  turn->note = &NoteOf(block, event);
  turn->note->split = new_split_();
  turn->note->split->Open(origin, event, SplitEvent::kAnyRoom);
  turn->used_at = turn->split_at = clock_.Now();
  turn->took = std::max(kQuickestSplitting, turn->split_at - began);
  return true;
}

SharedReader::Turns::iterator SharedReader::TurnOf(const Note& note) {
  return std::ranges::find(turns_, &note, &Turn::note);
}

void SharedReader::Finish(OpenBlock& block, const storage::Event& event, Tables table) {
  Note& note = NoteOf(block, event);
  note.unread &= ~table;
  note.inside &= ~table;
  if (!note.split || note.inside != 0) return;
  if (const auto turn = TurnOf(note); turn != turns_.end()) {
    if (note.unread != 0) return;
    Vacate(*turn);
    turns_.erase(turn);
    return;
  }
  // Making rows has read lines, and JSON inside strings.
  const std::size_t bytes = note.split->bytes();
  bytes_ += bytes - std::exchange(note.split_bytes, bytes);
  // For one or two tables, splitting again costs less than keeping every event would.
  const bool worth_keeping = note.unread != 0 && std::popcount(note.concerned) > 2;
  if (worth_keeping) Shrink();
  if (!worth_keeping || bytes_ > memory_.share()) DropSplit(note);
}

bool SharedReader::MustWait(storage::LaneId lane, storage::Sequence after) const {
  return std::ranges::any_of(turns_, [=](const Turn& turn) {
    return turn.lane == lane && turn.after <= after && after < turn.sequence &&
           !turn.claim.granted();
  });
}

void SharedReader::Vacate(Turn& turn) {
  if (turn.note == nullptr) return;
  turn.note->split.reset();
  turn.note->inside = 0;
  turn.note = nullptr;
  turn.block = nullptr;
}

void SharedReader::DropSplit(Note& note) {
  const std::size_t bytes = std::exchange(note.split_bytes, 0);
  if (bytes == 0) return;
  bytes_ -= bytes;
  if (bytes <= kLargestSpare) spare_ = std::move(note.split);
  note.split.reset();
  note.inside = 0;
}

std::list<SharedReader::OpenBlock>::iterator SharedReader::Drop(
    std::list<OpenBlock>::iterator block) {
  for (auto turn = turns_.begin(); turn != turns_.end();) {
    const bool in_block = turn->block == &*block;
    if (in_block) Vacate(*turn);
    turn = in_block ? turns_.erase(turn) : std::next(turn);
  }
  for (Note& note : block->notes_) DropSplit(note);
  bytes_ -= CostOf(block->block_);
  index_.erase(KeyOf(*block));
  if (blocks_.size() == 1) memory_.RemoveReader();
  return blocks_.erase(block);
}

void SharedReader::Shrink() {
  for (auto block = blocks_.end(); bytes_ > memory_.share() && --block != blocks_.begin();) {
    if (!HasTurn(*block)) block = Drop(block);
  }
}

bool SharedReader::IsOver(const Turn& turn, Instant now) const {
  if (turn.note == nullptr) return turn.announced;  // no stream has come for it
  const bool unused = now >= turn.used_at + kUnusedInSplittings * turn.took;
  if (unused && now >= turn.used_at + kKeepUnusedFor) return true;
  const bool long_turn = now >= turn.split_at + kLongTurnInSplittings * turn.took;
  return (turn.note->inside == 0 || unused || long_turn) && memory_.some_claim_waits();
}

SharedReader::Tidied SharedReader::Tidy() {
  const Instant now = clock_.Now();
  for (auto turn = turns_.begin(); turn != turns_.end();) {
    const bool granted = turn->claim.granted();
    if (granted && turn->note != nullptr) turn->claim.Resize(turn->note->split->bytes());
    const bool over = granted && IsOver(*turn, now);
    if (over || !granted) Vacate(*turn);
    turn = over ? turns_.erase(turn) : std::next(turn);
  }
  Tidied tidied{kNever};
  for (Turn& turn : turns_) {
    if (turn.claim.granted() && !std::exchange(turn.announced, true)) tidied.turn_has_come = true;
  }
  TidyBlocks(now);
  if (now >= used_at_ + kKeepUnusedFor) spare_.reset();
  if (!blocks_.empty() || spare_) tidied.again_at = now + kKeepUnusedFor;
  if (!turns_.empty()) tidied.again_at = now + kLookAtClaimsEvery;
  return tidied;
}

void SharedReader::TidyBlocks(Instant now) {
  for (auto block = blocks_.end();
       block != blocks_.begin() && now >= std::prev(block)->used_at_ + kKeepUnusedFor;) {
    if (!HasTurn(*--block)) block = Drop(block);
  }
  if (blocks_.empty()) return;
  Shrink();
  if (bytes_ <= memory_.share()) return;
  // The latest block stays even so, or else each batch would open it again. But there may be many
  // sources waiting for a turn, each at a large block.
  for (Note& note : blocks_.front().notes_) DropSplit(note);
  const bool waits = !std::ranges::all_of(turns_, &Turn::announced);
  if (waits && !HasTurn(blocks_.front())) Drop(blocks_.begin());
}

}  // namespace forebay::relay
