#include "base/crypto.h"
#include "heartbeat/json_rows.h"
#include "heartbeat/outbox.h"
#include "relay/ledger/causes.h"
#include "relay/ledger/ledger.h"
#include "rows/table/preview.h"
#include "storage/log/memos.h"
#include "storage/log/remainder.h"

namespace forebay::heartbeat {

const char* const kDeadLetterColumns =
    "struct<gateway_name: string, log_id: string, letter_id: string, source_name: string, "
    "route: string, partition_id: string, sequence_number: bigint, received_at: timestamp, "
    "dead_lettered_at: timestamp, reason: string, event_bytes: bigint, body: string, "
    "body_is_cut: boolean, details: string>";

namespace {

constexpr std::size_t kMaxBodyBytes = 16 << 10;
constexpr std::size_t kMaxDetailsBytes = 4 << 10;
// Making a row of an event takes several times its size in memory.
constexpr std::size_t kLargestEventRead = 4 << 20;

class DeadLetterOutbox final : public Outbox {
 public:
  DeadLetterOutbox(const relay::Context& context, const config::Gateway& gateway,
                   const rows::EventFormats& formats)
      : context_(context),
        gateway_name_(gateway.name),
        memos_(Digest("dead letters in " + gateway.dead_letter_table)),
        preview_(rows::PreviewEvents(formats)) {}

  Result<std::vector<std::string>> Next(std::int64_t max_bytes) override {
    if (ends_.empty() && revision_ != context_.log.skips_revision()) RETURN_IF_ERROR(FindLanes());
    std::vector<std::string> texts;
    while (texts.empty() && !ends_.empty()) {
      const auto [lane, end] = *ends_.begin();
      const storage::Sequence after = sent_.contains(lane) ? sent_.at(lane) : storage::kBeforeFirst;
      const auto add = [&](const relay::DeadLetter& letter) {
        if (!texts.empty() && max_bytes <= 0) return;
        max_bytes -= std::ssize(texts.emplace_back(RowOf(letter)));
        given_through_ = letter.id();
      };
      if (after < end) {
        RETURN_IF_ERROR(context_.ledger.dead_letters
                            .List({.after = {lane, after}, .below_lane = lane + 1},
                                  {.letters = 200, .event_bytes = 1 << 20}, add)
                            .status());
      }
      if (texts.empty()) ends_.erase(lane);
    }
    return texts;
  }

  void OnAcked() override {
    sent_[given_through_.lane] = given_through_.sequence;
    Stage(memos_.Put({given_through_.lane, std::to_string(given_through_.sequence)}));
  }

 private:
  void Stage(const storage::Mutation& memo) const {
    context_.log.Stage([&](storage::Change& change) { change.Write(memo, storage::Sync::kNo); });
  }

  Status FindLanes() {
    if (!revision_) {
      RETURN_IF_ERROR(memos_.ForEach(context_.log.reader(), [this](const storage::Memo& memo) {
        sent_[memo.name] = ParseNumber(memo.value).value_or(storage::kBeforeFirst);
      }));
    }
    const std::uint64_t revision = context_.log.skips_revision();
    ASSIGN_OR_RETURN(ends_, context_.ledger.dead_letters.EndsOfLanes());
    revision_ = revision;
    std::erase_if(sent_, [this](const auto& mark) {
      if (!ends_.contains(mark.first)) Stage(memos_.Delete(mark.first));
      return !ends_.contains(mark.first);
    });
    return Ok();
  }

  std::string RowOf(const relay::DeadLetter& letter) const {
    const storage::Skip& listing = letter.listing;
    Json row = {{"gateway_name", gateway_name_},
                {"log_id", context_.log.id()},
                {"letter_id", fmt::format("{}:{}", listing.lane, listing.first)},
                {"source_name", listing.origin.source},
                {"partition_id", listing.origin.partition},
                {"sequence_number", listing.first},
                {"dead_lettered_at", listing.at_us},
                {"reason", relay::DescribeCause(listing)}};
    if (letter.event == nullptr) return Dump(row);
    const storage::Event& event = *letter.event;
    row.update({{"received_at", event.received_at_us}, {"event_bytes", event.bytes.size()}});
    const auto remainder = storage::DecodeRemainder(event.remainder);
    if (remainder && !remainder->consumer.empty()) row["route"] = remainder->consumer;
    row["body_is_cut"] = true;
    if (event.bytes.size() > kLargestEventRead) return Dump(row);
    Json raw = Json::parse(
        preview_(listing.origin, {event.sequence, event.bytes, event.received_at_us}), nullptr,
        /*allow_exceptions=*/false);
    if (!raw.is_object()) return Dump(row);
    const std::string body = raw["body"].is_string() ? raw["body"].get<std::string>() : "";
    raw.erase("body");
    row.update({{"body", CutText(body, kMaxBodyBytes)},
                {"body_is_cut", body.size() > kMaxBodyBytes},
                {"details", CutText(Dump(raw), kMaxDetailsBytes)}});
    return Dump(row);
  }

  const relay::Context context_;
  const std::string gateway_name_;
  const storage::Memos memos_;
  const rows::EventPreview preview_;
  // The letters of one lane id come in the order of their sequence numbers.
  std::map<storage::LaneId, storage::Sequence> sent_;
  std::map<storage::LaneId, storage::Sequence> ends_;  // of the lanes that may have more
  std::optional<std::uint64_t> revision_;              // of the log when `ends_` was read
  relay::DeadLetterId given_through_;
};

}  // namespace

std::unique_ptr<Outbox> MakeDeadLetterOutbox(const relay::Context& context,
                                             const config::Gateway& gateway,
                                             const rows::EventFormats& formats) {
  return std::make_unique<DeadLetterOutbox>(context, gateway, formats);
}

}  // namespace forebay::heartbeat
