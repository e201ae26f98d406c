#include "relay/intake/partition_reader.h"

#include <algorithm>

#include "relay/ledger/ledger.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

constexpr std::size_t kBlockBytes = 256 << 10;
// The beginning that a hub describes can lag behind its retention. So it shows that a hole is
// harmless only if it lies at least this many events before the hole.
constexpr storage::Sequence kSafelyPastBeginning = 1000;
constexpr Duration kRecheckStopped = 1min;

std::string HowToGoOn(const storage::Origin& origin) {
  return fmt::format(
      "What is in the log still drains. To go on, run `forebay partition reset {} {} --to "
      "earliest`, or set on_gap = \"continue\"",
      origin.source, origin.partition);
}

}  // namespace

PartitionReader::PartitionReader(HubState& hub, const storage::Lane& lane)
    : hub_(hub),
      lane_(lane.id),
      origin_(lane.origin),
      part_(PartitionPart(origin_, Part::Stage::kSource,
                          lane.is_intake() ? "" : "second reading of ")),
      through_(lane.is_intake() ? storage::kLastPossible : lane.refetch.through),
      original_lane_(lane.original_lane()),
      file_deleted_(lane.refetch.file_deleted),
      start_at_ms_(lane.reading.start_at_ms),
      renumbered_(hub.context.log.Find(original_lane_).value_or(lane).reading.renumbered),
      block_(lane.durable.sequence),
      staged_(lane.durable.sequence),
      staged_fingerprint_(lane.reading.fingerprint),
      detached_at_describe_(hub.describes_begun),
      backoff_(200ms, 30s, hub.context.seed + lane.id) {}

bool PartitionReader::MayFollowLoss(storage::Sequence sequence) const {
  return sequence - 1 > position() && (refetching() || !hub_.options.compacted);
}

bool PartitionReader::WantsFacts() const {
  if (!held_.empty()) return parked_.empty() && MayFollowLoss(held_.front().sequence);
  return link_ == Link::kNeedsFacts && hub_.context.clock.Now() >= attach_at_;
}

void PartitionReader::NoteEnd(storage::Sequence last) {
  hub_last_ = std::max(hub_last_, last);
  if (!first_end_) first_end_ = last;
  hub_.context.shared.Count(origin_.source, [&](SourceCounters& counters) {
    counters.hub_ends[origin_.partition] = last;
  });
}

void PartitionReader::OnEarlierFacts(std::int64_t created_at_ms, const PartitionFacts& facts) {
  if (created_at_ms != origin_.generation.created_at_ms || renumbered_ || start_at_ms_ ||
      facts.before_oldest() > position() || facts.last < position())
    return;
  NoteEnd(facts.last);
  link_ = Link::kMayAttach;
}

void PartitionReader::OnHubFacts(std::int64_t created_at_ms) {
  if (link_ == Link::kStopped || hub_.describes_begun <= detached_at_describe_) return;
  if (created_at_ms != origin_.generation.created_at_ms) return OnRecreated(created_at_ms);
  ResolveHeld(nullptr);
}

void PartitionReader::OnDescribeFailed(const Status& cause) {
  if (WantsFacts()) Detach(cause, backoff_.Next());
}

void PartitionReader::OnFacts(std::int64_t created_at_ms, const PartitionFacts* described) {
  if (link_ == Link::kStopped) return;
  if (created_at_ms != origin_.generation.created_at_ms) return OnRecreated(created_at_ms);
  if (described == nullptr) return Detach(Ok(), kRecheckStopped);
  if (renumbered_) return OnHubIsBehind(*described);
  if (start_at_ms_) {
    if (*start_at_ms_ > 0 && !described->before_time) return;  // the next description will have it
    return BeginAgain({origin_, described->before_time.value_or(described->before_oldest())},
                      storage::kBeforeFirst);
  }
  PartitionFacts facts = *described;
  facts.begin = std::max(facts.begin, std::min(oldest_seen_, facts.last));
  NoteEnd(facts.last);
  ResolveHeld(&facts);
  if (!held_.empty() || link_ == Link::kStopped) return;

  const Instant now = hub_.context.clock.Now();
  const bool fresh = hub_.describes_begun > detached_at_describe_ && now >= attach_at_;
  gap_likely_ = facts.before_oldest() > position();
  if (gap_likely_ && (facts.empty || facts.before_oldest() >= through_)) {
    // Events may still be on their way over a link that is open.
    if (link_ == Link::kAttached) return Detach(Ok(), 0s);
    // Another relay may have delivered these meanwhile. With nothing to read, the record can wait.
    if (!refetching() && !hub_.epochs.empty() && !hub_.leases_confirmed)
      return Detach(Ok(), hub_.options.partition_refresh);
    if (fresh) OnExpired(facts.before_oldest());
  } else if (link_ == Link::kAttached) {
    if (facts.last <= position() || credit_ == 0) return;
    if (!owed_since_ || heard_at_ > *owed_since_) {
      owed_since_ = now;
    } else if (now - *owed_since_ >= hub_.options.partition_refresh / 2) {
      Detach(Ok(), 0s);  // open, yet silent while the hub moves on
    }
  } else if (fresh && facts.last >= (refetching() ? through_ : position())) {
    seen_behind_us_ = false;
    link_ = Link::kMayAttach;
  } else if (fresh) {
    OnHubIsBehind(facts);
  }
}

void PartitionReader::ResolveHeld(const PartitionFacts* facts) {
  while (!held_.empty()) {
    const storage::Sequence sequence = held_.front().sequence;
    const bool doubtful = MayFollowLoss(sequence);
    if ((doubtful || !confirmed_) && held_.front().describes_begun >= hub_.describes_begun) return;
    confirmed_ = true;
    if (!parked_.empty()) return OnOldest(sequence);
    if (doubtful && facts == nullptr) return;
    if (doubtful && facts->before_oldest() > position()) {
      OnExpired(sequence - 1);
      continue;
    }
    if (doubtful && !hub_.options.compacted &&
        (!joined_up_ || position() - facts->before_oldest() < kSafelyPastBeginning))
      return LookForOldest();
    joined_up_ = true;
    const Held event = std::move(held_.front());
    held_.pop_front();
    TakePastHole(event.sequence, event.bytes);
  }
}

// Any hole before this event is only in the hub's numbering.
void PartitionReader::TakePastHole(storage::Sequence sequence, std::string_view bytes) {
  if (sequence > through_) return PassThrough(through_, std::nullopt);
  if (sequence - 1 > position()) CountHole(sequence - 1 - position());
  Take(sequence, bytes);
}

// The first event of a link that starts at the beginning shows what the hub really has.
void PartitionReader::LookForOldest() {
  parked_.swap(held_);
  Detach(Ok(), 0s);
  link_ = Link::kMayAttach;
}

void PartitionReader::OnOldest(storage::Sequence oldest) {
  oldest_seen_ = oldest;
  Detach(Ok(), 0s);
  link_ = Link::kMayAttach;
  joined_up_ = true;
  for (const Held& event : std::exchange(parked_, {})) {
    if (event.sequence - 1 > position() && oldest > position()) OnExpired(event.sequence - 1);
    if (link_ == Link::kMayAttach) TakePastHole(event.sequence, event.bytes);
    if (link_ != Link::kMayAttach) return;
  }
}

void PartitionReader::CountHole(std::int64_t numbers) {
  holes_ += numbers;
  if (hub_.context.clock.Now() < next_hole_report_) return;
  next_hole_report_ = hub_.context.clock.Now() + 1h;
  hub_.context.health.Note(
      Level::kInfo, part_.name,
      fmt::format("passed {} sequence numbers that have no event, since the start", holes_));
}

void PartitionReader::OnExpired(storage::Sequence through) {
  through = std::min(through, through_);
  if (refetching()) {
    PassThrough(through, storage::SkipCause::kDamagedAndExpired);
  } else if (hub_.options.compacted) {
    CountHole(through - position());
    PassThrough(through, std::nullopt);
  } else if (hub_.options.on_gap == OnGap::kContinue) {
    PassThrough(through, storage::SkipCause::kExpired);
  } else {
    Detach(Fail(Code::kDataLoss,
                "stopped: the hub's retention removed sequence {} to {} before they were read. {}",
                position() + 1, through, HowToGoOn(origin_)),
           kRecheckStopped);
  }
}

void PartitionReader::OnRecreated(std::int64_t created_at_ms) {
  if (refetching()) return GiveUp(storage::SkipCause::kDamagedAndSourceRecreated);
  if (hub_.options.on_gap == OnGap::kContinue) {
    hub_.context.health.Note(Level::kWarning, part_.name,
                             "the hub was re-created; reading from its oldest event");
    return BeginAgain({{.generation = {created_at_ms}}}, hub_last_);
  }
  Detach(Fail(Code::kDataLoss,
              "stopped: the hub was re-created (at {}; position {} belongs to the one of {}), so "
              "its sequence numbers start afresh. {}",
              FormatMillis(created_at_ms), position(),
              FormatMillis(origin_.generation.created_at_ms), HowToGoOn(origin_)),
         kRecheckStopped);
}

// Nobody knows how much further back the numbers have changed.
void PartitionReader::OnLastEventChanged() {
  Seal();
  hub_.context.ledger.lanes.MarkRenumbered(origin_, storage::kBeforeFirst);
  renumbered_ = seen_behind_us_ = true;
  Detach(Ok(), 0s);
}

void PartitionReader::OnHubIsBehind(const PartitionFacts& facts) {
  if (!std::exchange(seen_behind_us_, true))
    return Detach(Ok(), 1s);  // the facts may only be out of date
  if (refetching()) return GiveUp(storage::SkipCause::kDamagedAndLostBySource);
  Seal();
  hub_.context.ledger.lanes.MarkRenumbered(origin_, facts.last);
  if (hub_.options.on_gap == OnGap::kContinue) {
    return BeginAgain({origin_, facts.before_oldest()}, storage::kBeforeFirst);
  }
  Detach(Fail(Code::kDataLoss,
              "stopped: the hub no longer has the event that was read as sequence {}. It has lost "
              "its newest events, as in a fail-over, and uses their numbers again. {}",
              position(), HowToGoOn(origin_)),
         0s);
  link_ = Link::kStopped;
}

void PartitionReader::BeginAgain(NewLane next, storage::Sequence lost_through) {
  Close();
  link_ = Link::kStopped;
  const storage::Generation generation = {next.origin.generation.created_at_ms,
                                          origin_.generation.resets + 1};
  next.origin = origin_;
  next.origin.generation = generation;
  const auto loss = hub_.context.ledger.lanes.Supersede(lane_, next, lost_through,
                                                        storage::SkipCause::kSourceRecreated,
                                                        hub_.context.clock.WallMicros());
  if (loss.ok() && *loss) ReportLoss(hub_.context.health, **loss);
}

void PartitionReader::GiveUp(storage::SkipCause cause) {
  if (!done()) PassThrough(through_, cause);
}

void PartitionReader::PassThrough(storage::Sequence through,
                                  std::optional<storage::SkipCause> lost_because) {
  // In a block of its own, so that later damage cannot confuse it with events.
  const storage::Sequence before = position();
  parked_.clear();
  Seal();
  if (position() != before) return;
  std::optional<storage::Skip> loss;
  if (lost_because) {
    loss = {.origin = origin_,
            .cause = file_deleted_ ? storage::SkipCause::kFileDeleted : *lost_because,
            .first = position() + 1,
            .last = through,
            .at_us = hub_.context.clock.WallMicros(),
            .lane = original_lane_};
  }
  block_.PassThrough(through);
  Seal(loss);
}

void PartitionReader::OnAttached() { settled_at_ = hub_.context.clock.Now() + kSettlesIn; }

void PartitionReader::ReportWorking() {
  settled_at_ = kNever;
  backoff_.Reset();
  if (!gap_likely_) hub_.context.health.Fine(part_);
}

void PartitionReader::OnEvent(storage::Sequence sequence, std::string_view bytes) {
  if (link_ != Link::kAttached) return;
  credit_ = std::max<std::int64_t>(0, credit_ - 1);
  window_.OnEvent(std::ssize(bytes));
  heard_at_ = kNever;  // Step reads the clock, once for many events
  if (IsLastEventAgain(sequence, bytes)) {
    // So this is the same hub, and it has kept the position. Anything held came before that event.
    held_.clear();
    confirmed_ = joined_up_ = true;
    expected_fingerprint_ = 0;
    fruitless_checks_ = hub_last_ > position() ? fruitless_checks_ + 1 : 0;
  } else if (confirmed_ && held_.empty() && !MayFollowLoss(sequence)) {
    TakePastHole(sequence, bytes);
  } else {
    held_.push_back({sequence, std::string(bytes), hub_.describes_begun});
  }
}

std::uint64_t PartitionReader::LastFingerprint() const {
  if (block_.empty()) return staged_fingerprint_;
  return block_.events() == 0 ? 0 : hub_.options.fingerprint(block_.last_event());
}

bool PartitionReader::IsLastEventAgain(storage::Sequence sequence, std::string_view bytes) const {
  return expected_fingerprint_ != 0 && sequence == position() &&
         hub_.options.fingerprint(bytes) == expected_fingerprint_;
}

void PartitionReader::Take(storage::Sequence sequence, std::string_view bytes) {
  if (sequence == position() && expected_fingerprint_ != 0) return OnLastEventChanged();
  if (sequence <= position()) return;
  expected_fingerprint_ = 0;
  fruitless_checks_ = 0;
  if (block_.empty()) {
    const Instant now = hub_.context.clock.Now();
    if (hub_.seal_at <= now || hub_.seal_at_set_by == lane_) {
      hub_.seal_at = now + hub_.options.poll_timeout;
      hub_.seal_at_set_by = lane_;
    }
    seal_at_ = hub_.seal_at;
  }
  block_.Add(sequence, bytes);
  ++hub_.events_taken;
  if (std::cmp_greater_equal(block_.events(), hub_.options.max_batch_size) ||
      block_.bytes() >= kBlockBytes || sequence == through_) {
    Seal();
  }
}

void PartitionReader::Seal(const std::optional<storage::Skip>& loss) {
  if (block_.empty()) return;
  seal_at_ = kNever;
  const std::uint64_t fingerprint = LastFingerprint();
  storage::SealedBlock sealed = block_.Seal(hub_.context.timekeeper.StampMicros());
  sealed.fingerprint = fingerprint;
  if (hub_.replicated) hub_.context.ledger.lanes.MarkReplicated(lane_);
  // The hub can send these events again, so the commit need not also sync the witness file.
  if (!hub_.context.space.Append(origin_.source, lane_, sealed, storage::Sync::kYes, loss).ok()) {
    block_ = storage::BlockBuilder(staged_);
    parked_.clear();  // they follow the events that were just discarded
    return Detach(Ok(), backoff_.Next());
  }
  staged_ = position();
  staged_fingerprint_ = fingerprint;
  backoff_.Reset();
  if (loss) ReportLoss(hub_.context.health, *loss);
  if (std::exchange(gap_likely_, false) || done() || settled_at_ != kNever) ReportWorking();
  if (!done()) return;
  Detach(Ok(), 0s);
  link_ = Link::kStopped;
}

void PartitionReader::Forget() {
  if (link_ != Link::kStopped) link_ = Link::kNeedsFacts;
  detached_at_describe_ = hub_.describes_begun;
  held_.clear();
  confirmed_ = joined_up_ = false;
  expected_fingerprint_ = 0;
  settled_at_ = kNever;
  credit_ = 0;
  owed_since_.reset();
}

void PartitionReader::Detach(const Status& cause, Duration pause) {
  if (link_ == Link::kAttached) hub_.link->Detach(origin_.partition);
  Forget();
  attach_at_ = hub_.context.clock.Now() + pause;
  if (!cause.ok()) hub_.context.health.Trouble(part_, cause);
}

void PartitionReader::OnDetached(const Status& cause) {
  Forget();
  if (cause.code() == Code::kAlreadyExists && hub_.epochs.contains(origin_.partition)) {
    evicted_ = true;
    link_ = Link::kStopped;
    return;
  }
  Duration pause = backoff_.Next();
  // Another reader wants the partition. If this one attached again at once, they would keep
  // evicting each other.
  if (cause.code() == Code::kAlreadyExists) pause = std::max(pause, hub_.options.partition_refresh);
  Detach(cause, pause);
}

void PartitionReader::OnDisconnected() { Forget(); }

void PartitionReader::Close() {
  Seal();
  Detach(Ok(), 0s);
}

void PartitionReader::TopUpCredit(Instant now) {
  const std::int64_t target = std::min(window_.Events(now, hub_.partitions),
                                       parked_.empty() ? hub_.options.prefetch_count : 1);
  const std::int64_t wanted = target - credit_ - std::ssize(held_);
  if (wanted <= 0 || wanted < target / 3) return;
  hub_.link->Grant(origin_.partition, wanted);
  credit_ += wanted;
}

void PartitionReader::Attach() {
  link_ = Link::kAttached;
  std::optional<std::int64_t> epoch;
  if (hub_.options.exclusive) epoch = 0;
  if (hub_.epochs.contains(origin_.partition)) epoch = hub_.epochs.at(origin_.partition);
  if (!parked_.empty()) return hub_.link->Attach(origin_.partition, storage::kBeforeFirst, epoch);
  // If every attachment began with the check, a link that breaks after each event would never get
  // further.
  constexpr int kMostFruitlessChecks = 3;
  if (!refetching() && fruitless_checks_ < kMostFruitlessChecks)
    expected_fingerprint_ = LastFingerprint();
  hub_.link->Attach(origin_.partition, position() - (expected_fingerprint_ == 0 ? 0 : 1), epoch);
}

Instant PartitionReader::Step(Room room) {
  const Instant now = hub_.context.clock.Now();
  if (heard_at_ == kNever) heard_at_ = now;
  if (now >= seal_at_) Seal();
  if (now >= settled_at_) ReportWorking();

  bool may_read = room == Room::kOpen;
  if (may_read && hub_.context.shared.Halt(lane_) && !hub_.context.space.options().drop_oldest) {
    // A halted lane keeps buffering, but leaves its neighbours half of the source's space.
    const Budget budget = hub_.context.space.budget();
    may_read = budget.Room(origin_.source) > budget.Used(origin_.source);
  }
  if (may_read && link_ == Link::kMayAttach) Attach();
  if (may_read && link_ == Link::kAttached) TopUpCredit(now);
  return std::min(seal_at_, attach_at_ > now ? attach_at_ : kNever);
}

}  // namespace forebay::relay
