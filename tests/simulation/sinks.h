// A table and a checkpoint store that misbehave as the real ones do.
#pragma once

#include <memory>

#include "config/row_shape.h"
#include "relay/checkpoint_store.h"
#include "relay/delivery/sink.h"
#include "relay/intake/stored_event.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

inline std::string BodyOf(const std::string& source, std::string_view event) {
  Buffer scratch;
  if (source == config::kQueueKind)
    return std::string(relay::DecodeQueueEvent(event, scratch)->text);
  if (source == config::kHttpKind) return std::string(relay::DecodeHttpEvent(event, scratch)->body);
  return std::string(event);
}

// A row is the event's body.
class Encoder final : public relay::RowEncoder {
 public:
  Result<std::optional<std::string>> Prepare() override { return std::string(); }
  bool Outdated() override { return false; }
  Status Encode(const storage::Origin& origin, const storage::Event& event,
                std::int64_t /*received_at_us*/, Buffer& out) override {
    const std::string body = BodyOf(origin.source, event.bytes);
    out.Append(body);
    return body.starts_with("bad") ? Fail(Code::kInvalidArgument, "bad") : Ok();
  }
  std::string Label(const storage::Origin&, const storage::Event&) override { return ""; }
};

class Table final : public relay::Sink {
 public:
  explicit Table(World& world) : world_(world) {}

  std::unique_ptr<relay::RowStream> Open(std::string /*descriptor*/) override {
    return std::make_unique<Stream>(*this);
  }

  Instant down_until;
  Instant refuses_all_until;
  std::vector<std::string> first_copies;

 private:
  class Stream final : public relay::RowStream {
   public:
    explicit Stream(Table& table) : table_(table), world_(table.world_) {
      Serve([this] { Answer([this] { state_.opened = state_.writable = true; }); });
    }

    relay::StreamState Poll() override { return state_; }
    void Finish() override {
      Serve([this] { End(Ok()); });
    }
    void Send(relay::RowBatch batch) override {
      std::vector<std::string> rows;
      for (std::string_view rest = batch.bytes().view(); !rest.empty();
           rest.remove_prefix(2 + rest[1])) {
        rows.emplace_back(rest.substr(2, rest[1]));
      }
      Serve([this, rows] { Take(rows); });
    }

   private:
    void Serve(const std::function<void()>& action) {
      world_.Send(alive_, up_, [this, action] {
        if (world_.Now() < table_.down_until || world_.Fault(40))
          End(Fail(Code::kUnavailable, "down"));
        if (!over_) action();
      });
    }
    void Answer(std::function<void()> change) { world_.Send(alive_, down_, std::move(change)); }
    void End(const Status& status) {
      if (!std::exchange(over_, true)) Answer([this, status] { state_.ended = status; });
    }

    void Take(const std::vector<std::string>& rows) {
      const auto poison = [](const std::string& row) { return row.starts_with("poison"); };
      if (std::ranges::any_of(rows, poison) || world_.Now() < table_.refuses_all_until) {
        return End(Fail(Code::kInvalidArgument, "refused"));
      }
      for (const std::string& row : rows) {
        world_.Trace(row);
        if (++world_.delivered[row] == 1) table_.first_copies.push_back(row);
      }
      if (world_.Fault(50)) return End(Fail(Code::kUnavailable, "stored, but not acknowledged"));
      over_ = world_.Fault(100);  // silent from here on
      if (!over_) Answer([this] { ++state_.acked_requests; });
      if (world_.OneIn(30)) Answer([this] { state_.closing_within = 10s; });
    }

    Table& table_;
    World& world_;
    const std::shared_ptr<int> alive_ = std::make_shared<int>();
    Instant up_;
    Instant down_;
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
    RETURN_IF_ERROR(Reach());
    const bool is_new = hub.empty();
    for (const relay::StartProposal& p : proposals) {
      const storage::Sequence start = is_new ? p.if_hub_is_new : p.otherwise;
      hub.insert({p.origin.partition, {p.origin.partition, p.origin.generation, start, start}});
    }
    std::vector<relay::Checkpoint> all;
    all.reserve(hub.size());
    for (const auto& [partition, checkpoint] : hub) all.push_back(checkpoint);
    RETURN_IF_ERROR(Reach());
    return all;
  }

  Result<std::vector<bool>> Advance(const std::vector<relay::Move>& moves) override {
    RETURN_IF_ERROR(Reach());
    std::vector<bool> applied;
    for (const relay::Move& move : moves) {
      applied.push_back(true);
      if (move.origin.kind != config::kEventHubsKind) continue;
      skips.insert(skips.end(), move.skips.begin(), move.skips.end());
      relay::Checkpoint& stored = hub.at(move.origin.partition);
      const storage::Generation generation = move.origin.generation;
      if (generation.resets == stored.generation.resets) {
        applied.back() = generation == stored.generation && move.start <= stored.sequence;
        if (applied.back()) stored.sequence = std::max(stored.sequence, move.through);
      } else if (generation.resets > stored.generation.resets) {
        stored = {stored.partition, generation, move.through, move.skips_after};
      }
    }
    if (!moves.empty()) on_advance();
    RETURN_IF_ERROR(Reach());
    return applied;
  }

  Status Share(
      const storage::Origin& /*hub*/,
      const std::function<relay::LeaseChanges(const relay::HubRecords&)>& decide) override {
    RETURN_IF_ERROR(Reach());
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
    return Reach();
  }

  Result<std::vector<storage::Range>> Skipped(const storage::Origin& origin, storage::Range range,
                                              std::size_t /*limit*/) override {
    RETURN_IF_ERROR(Reach());
    std::vector<storage::Range> found;
    for (const storage::Skip& skip : skips) {
      if (skip.origin == origin && skip.last >= range.first && skip.first <= range.last)
        found.push_back({skip.first, skip.last});
    }
    return found;
  }

  Instant down_until;
  bool cut_off = false;                                            // for the relay whose turn it is
  std::map<std::string, std::pair<relay::Lease, Instant>> leases;  // by partition, with their ends
  std::map<std::string, relay::Checkpoint> hub;                    // by partition
  std::vector<storage::Skip> skips;
  std::function<void()> on_advance;

 private:
  Status Reach() {
    return cut_off || world_.Now() < down_until || world_.Fault(30)
               ? Fail(Code::kUnavailable, "down")
               : Ok();
  }

  std::map<std::string, std::pair<relay::Member, Instant>> members_;

  World& world_;
};

}  // namespace forebay::simulation
