// A table and a checkpoint store that misbehave as the real ones do.
#pragma once

#include <memory>

#include "base/crypto.h"
#include "base/text.h"
#include "relay/checkpoint_store.h"
#include "relay/delivery/sink.h"
#include "relay/delivery/uplink.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

class SplitEvent final : public relay::SplitEvent {
 public:
  explicit SplitEvent(RouteRule rule) : rule_(rule) {}

  bool Open(const storage::Origin& /*origin*/, const storage::Event& event,
            std::size_t /*room*/) override {
    event_ = event;
    records_ = RecordsOf(BodyOf(event.bytes));
    return true;
  }
  relay::Tables tables() const override {
    relay::Tables all = 0;
    for (const std::string& record : records_) all |= TableOf(record);
    return all;
  }
  std::size_t bytes() const override { return event_.bytes.size() + 1; }

  const storage::Event& event() const { return event_; }
  const std::vector<std::string>& records() const { return records_; }
  relay::Tables TableOf(const std::string& record) const {
    const bool routed = !record.starts_with("noise") && IsRouted(record, rule_);
    return routed ? relay::TableOfRoute(0) : relay::kOwnTable;
  }

 private:
  const RouteRule rule_;
  storage::Event event_;
  std::vector<std::string> records_;
};

// A row is a record, on a line of its own. The rows count as being as large as their event.
class Encoder final : public relay::RowEncoder {
 public:
  explicit Encoder(World& world, bool of_route = false) : world_(world), of_route_(of_route) {}

  Result<std::optional<std::string>> Prepare() override { return std::string(); }
  bool Outdated() override { return false; }
  std::unique_ptr<relay::BatchWriter> NewBatch(std::int64_t /*expected_bytes*/) override {
    return std::make_unique<Batch>(*this);
  }
  relay::Tables table() const override {
    return of_route_ ? relay::TableOfRoute(0) : relay::kOwnTable;
  }
  std::span<const relay::Fate> Open(const storage::Origin& /*origin*/,
                                    relay::SplitEvent& opened) override {
    const auto& split = static_cast<const SplitEvent&>(opened);
    const storage::Event& event = split.event();
    records_ = split.records();
    Require(records_ == RecordsOf(BodyOf(event.bytes)), "an event outlives its split");
    world_.received_at_us[BodyOf(event.bytes)] = event.received_at_us;
    row_bytes_ = std::ssize(event.bytes) / std::ssize(records_);
    fates_.clear();
    for (const std::string& record : records_) {
      const bool noise = record.starts_with("noise");
      const bool mine = split.TableOf(record) == table();
      fates_.push_back(!mine   ? relay::Fate::kElsewhere
                       : noise ? relay::Fate::kFiltered
                               : relay::Fate::kRow);
    }
    return fates_;
  }
  std::string Label(const storage::Origin& /*origin*/, const storage::Event& event) override {
    return relay::EventLabel{"", Digest(event.bytes)}.Encode();
  }

 private:
  class Batch final : public relay::BatchWriter {
   public:
    explicit Batch(const Encoder& encoder) : encoder_(encoder) {}

    Status Add(std::int64_t index) override {
      const std::string& record = encoder_.records_.at(index);
      Require(encoder_.fates_[index] == relay::Fate::kRow, "a table gets only its own rows",
              record);
      if (!encoder_.world_.bad_events_fixed && record.starts_with("bad"))
        return Invalid("it cannot be a row");
      rows_.emplace_back(record, bytes() + encoder_.row_bytes_);
      return Ok();
    }
    void RemoveLast() override { rows_.pop_back(); }
    std::int64_t rows() const override { return std::ssize(rows_); }
    std::int64_t bytes() const override { return rows_.empty() ? 0 : rows_.back().second; }
    Buffer Finish() override {
      Buffer lines;
      for (const auto& [body, end] : rows_) lines.Append(body + '\n');
      return lines;
    }

   private:
    const Encoder& encoder_;
    std::vector<std::pair<std::string, std::int64_t>> rows_;  // each with the bytes up to its end
  };

  World& world_;
  const bool of_route_;
  std::vector<std::string> records_;  // of the open event
  std::vector<relay::Fate> fates_;
  std::int64_t row_bytes_ = 0;
};

class Table final : public relay::Sink {
 public:
  explicit Table(World& world) : world_(world) {}

  std::unique_ptr<relay::RowStream> Open(std::string /*descriptor*/) override {
    ++streams_opened;
    CountTraffic(relay::ZerobusHop(""), {kBytesToOpen / 3, kBytesToOpen * 2 / 3});
    return std::make_unique<Stream>(*this);
  }

  static constexpr std::int64_t kBytesToOpen = 9000;

  Instant down_until;
  Instant silent_until;  // it takes connections and requests, and answers nothing
  Instant refuses_all_until;
  Code refusal_code = Code::kInvalidArgument;
  Duration pause_after_each_stream{};
  std::int64_t acks_part_one_in = 0;
  int streams_opened = 0;
  int refusals = 0;
  std::vector<std::string> first_copies;

 private:
  class Stream final : public relay::RowStream {
   public:
    explicit Stream(Table& table) : table_(table), world_(table.world_) {
      Serve([this] { Answer([this] { state_.opened = state_.writable = true; }); });
    }

    relay::StreamState Poll() override { return state_; }
    void Finish() override {
      world_.a_rotation_ran_out |= world_.Now() >= closes_at_;
      Serve([this] { End(Ok()); });
    }
    void Send(Buffer batch, std::int64_t /*rows*/) override {
      CountTraffic(relay::ZerobusHop(""), {static_cast<std::int64_t>(batch.size()) + 150, 200});
      const auto lines = Split(Trim(batch.view()), '\n');
      const std::vector<std::string> rows(lines.begin(), lines.end());
      Serve([this, rows] { Take(rows); }, rows.size() * world_.padding);
    }

   private:
    void Serve(const std::function<void()>& action, std::size_t bytes = 0) {
      world_.Send(
          alive_, up_,
          [this, action] {
            over_ |= world_.Now() < table_.silent_until;
            if (world_.Now() < table_.down_until || world_.Fault(40))
              End(Fail(Code::kUnavailable, "down"));
            if (!over_) action();
          },
          bytes);
    }
    void Answer(std::function<void()> change) { world_.Send(alive_, down_, std::move(change)); }
    void End(const Status& status) {
      if (!std::exchange(over_, true))
        Answer([this, status] {
          state_.ended = status;
          state_.pause_at_least = table_.pause_after_each_stream;
        });
    }

    void Take(const std::vector<std::string>& rows) {
      const auto poison = [](const std::string& row) { return row.starts_with("poison"); };
      if (std::ranges::any_of(rows, poison) || world_.Now() < table_.refuses_all_until) {
        ++table_.refusals;
        return End(Fail(table_.refusal_code, "refused"));
      }
      // An Arrow stream may acknowledge a part of a request, and then be rotated.
      const std::int64_t taken =
          table_.acks_part_one_in > 0 && world_.OneIn(table_.acks_part_one_in)
              ? 1 + world_.Below(std::ssize(rows))
              : std::ssize(rows);
      for (const std::string& row : std::span(rows).first(taken)) {
        world_.Trace(row);
        world_.OnRow(row);
        if (world_.rows[row] == 1) table_.first_copies.push_back(row);
      }
      if (taken < std::ssize(rows)) {
        Answer([this, taken] { state_.acked_rows_of_next = taken; });
        return End(Ok());
      }
      if (world_.Fault(50)) return End(Fail(Code::kUnavailable, "stored, but not acknowledged"));
      over_ = world_.Fault(100);  // silent from here on
      if (!over_) Answer([this] { ++state_.acked_requests; });
      if (world_.OneIn(30))
        Answer([this] {
          state_.closing_within = 10s;
          closes_at_ = std::min(closes_at_, world_.Now() + 10s);
        });
    }

    Table& table_;
    World& world_;
    const std::shared_ptr<int> alive_ = std::make_shared<int>();
    Instant up_;
    Instant down_;
    Instant closes_at_ = kNever;
    relay::StreamState state_;
    bool over_ = false;
  };

  World& world_;
};

class Store final : public relay::CheckpointStore {
 public:
  explicit Store(World& world) : world_(world) {}

  Result<std::vector<relay::Checkpoint>> Adopt(
      const std::vector<relay::StartProposal>& proposals) override {
    RETURN_IF_ERROR(RoundTrip());
    const bool is_new = hub.empty();
    for (const relay::StartProposal& p : proposals) {
      const storage::Sequence start = is_new ? p.if_hub_is_new : p.otherwise;
      hub.insert({p.origin.partition,
                  {p.origin.partition, p.origin.generation, start, start, 0,
                   is_new ? p.start_at_ms : std::nullopt}});
    }
    std::vector<relay::Checkpoint> all;
    all.reserve(hub.size());
    for (const auto& [partition, checkpoint] : hub) all.push_back(checkpoint);
    RETURN_IF_ERROR(RoundTrip());
    return all;
  }

  Result<relay::UpdateResult> Write(const relay::Update& update) override {
    RETURN_IF_ERROR(RoundTrip());
    if (writes < update.writes_so_far) return relay::UpdateResult{.rolled_back = true};
    relay::UpdateResult result{.writes = ++writes};
    skips.insert(skips.end(), update.skips.begin(), update.skips.end());
    for (const relay::Move& move : update.moves) result.applied.push_back(Apply(move));
    if (!update.moves.empty()) on_advance();
    RETURN_IF_ERROR(RoundTrip());
    return result;
  }

  bool Has(const storage::Origin& origin, storage::Sequence skipped) const {
    return std::ranges::any_of(skips, [&](const storage::Skip& skip) {
      return skip.first <= skipped && skipped <= skip.last && SameKey(skip.origin, origin);
    });
  }

  Status UpdateLeases(
      const storage::Origin& /*hub*/,
      const std::function<relay::LeaseChanges(const relay::HubRecords&)>& decide) override {
    RETURN_IF_ERROR(RoundTrip());
    const Instant now = world_.Now();
    relay::HubRecords records{.now_ms = Millis(now.time_since_epoch())};
    for (const auto& [id, checkpoint] : hub) records.checkpoints.push_back(checkpoint);
    for (const auto& [id, held] : leases)
      records.leases.push_back({id, held.first.owner, held.first.epoch, held.second - now});
    for (const auto& [id, member] : members_) {
      if (member.second > now) records.members.push_back(member.first);
    }
    const relay::LeaseChanges changes = decide(records);
    for (const relay::Lease& lease : changes.leases) {
      const relay::Lease& before = leases[lease.partition].first;
      Require(lease.owner.empty() || lease.owner == before.owner || lease.epoch > before.epoch,
              "each claim raises the epoch");
      leases[lease.partition] = {lease, now + lease.left};
    }
    for (const std::string& relay : changes.departed) members_.erase(relay);
    if (changes.member)
      members_[changes.member->relay] = {*changes.member, now + changes.member_for};
    return RoundTrip();
  }

  Result<std::vector<storage::Range>> Skipped(const storage::Origin& origin, storage::Range range,
                                              std::size_t /*limit*/) override {
    RETURN_IF_ERROR(RoundTrip());
    std::vector<storage::Range> found;
    for (const storage::Skip& skip : skips) {
      if (SameKey(skip.origin, origin) && skip.last >= range.first && skip.first <= range.last)
        found.push_back({skip.first, skip.last});
    }
    return found;
  }

  Instant down_until;
  bool cut_off = false;                                            // for the relay whose turn it is
  std::map<std::string, std::pair<relay::Lease, Instant>> leases;  // by partition, with their ends
  std::map<std::string, relay::Checkpoint> hub;                    // by partition
  std::map<std::string, relay::Checkpoint> others;                 // by kind of source
  std::vector<storage::Skip> skips;
  std::int64_t writes = 0;
  std::function<void()> on_advance;

  // What a backup holds.
  auto tables() { return std::tie(hub, others, skips, writes); }
  using Backup =
      std::tuple<std::map<std::string, relay::Checkpoint>, std::map<std::string, relay::Checkpoint>,
                 std::vector<storage::Skip>, std::int64_t>;

 private:
  // A source's name is no part of the key.
  static bool SameKey(const storage::Origin& a, const storage::Origin& b) {
    return a.kind == b.kind && a.partition == b.partition && a.generation == b.generation;
  }
  // The table that has this origin's checkpoint, and its key there.
  auto PlaceOf(const storage::Origin& origin) {
    return origin.kind == kHubKind ? std::pair(&hub, origin.partition)
                                   : std::pair(&others, origin.kind);
  }

  bool Apply(const relay::Move& move) {
    const auto [table, key] = PlaceOf(move.origin);
    const storage::Generation generation = move.origin.generation;
    if (!table->contains(key) || generation.resets > table->at(key).generation.resets)
      (*table)[key] = {move.origin.partition, generation, move.through, move.skips_after,
                       move.label.fingerprint};
    relay::Checkpoint& stored = table->at(key);
    if (generation.resets < stored.generation.resets) return true;
    if (generation != stored.generation || move.start > stored.sequence) return false;
    if (move.through > stored.sequence && move.skips_after > stored.sequence)
      stored.vouches_after = move.skips_after;
    if (move.through > stored.sequence) stored.fingerprint = move.label.fingerprint;
    stored.sequence = std::max(stored.sequence, move.through);
    return true;
  }

  Status RoundTrip() {
    return cut_off || world_.Now() < down_until || world_.Fault(30)
               ? Fail(Code::kUnavailable, "down")
               : Ok();
  }

  std::map<std::string, std::pair<relay::Member, Instant>> members_;

  World& world_;
};

}  // namespace forebay::simulation
