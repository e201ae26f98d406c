#include "sources/opcua/memory.h"

#include <concepts>
#include "base/bytes.h"
#include "sources/tags/tag_list.h"

namespace forebay::opcua {
namespace {

// The names of the memos. Items, their marks and their digests follow in turns, a page of each.
constexpr std::uint64_t kTicketMemo = 0;
constexpr std::uint64_t kSubscriptionMemo = 1;
constexpr std::uint64_t kPositionMemo = 2;
constexpr std::uint64_t kFirstPage = 16;
constexpr std::size_t kItemsInAPage = 64;

std::uint64_t ItemsMemo(std::size_t slot) { return kFirstPage + 3 * (slot / kItemsInAPage); }
std::uint64_t MarksMemo(std::size_t slot) { return ItemsMemo(slot) + 1; }
std::uint64_t DigestsMemo(std::size_t slot) { return ItemsMemo(slot) + 2; }

// Each record lists its fields once, for both directions. Stored logs depend on their order.
void Fields(auto& visit, std::same_as<Subscription> auto& it) {
  visit(it.endpoint, it.terms.id, it.terms.publishing_interval, it.terms.keep_alive_count,
        it.terms.lifetime_count, it.durable, it.server_started_us, it.first_handle, it.next_handle);
}

void Fields(auto& visit, std::same_as<Position> auto& it) {
  Unrecorded& loss = it.unrecorded;
  visit(it.next_number, it.published_us, it.drained_us, it.must_reread, loss.causes,
        loss.span.from_us, loss.span.to_us, loss.open, loss.tag, loss.more_tags);
}

void Fields(auto& visit, std::same_as<Item> auto& it) {
  visit(it.tag, it.node_text, it.state, it.handle, it.id, it.asked_sampling, it.asked_queue,
        it.sampling, it.queue, it.fault, it.has_history);
}

void MarkFields(auto& visit, auto& item) { visit(item.last_us, item.interrupted, item.gaps); }

struct FieldWriter {
  std::string out;

  void operator()(const auto&... fields) { (Put(fields), ...); }
  void Put(const std::string& text) { PutText(text, out); }
  void Put(Duration span) { Put(Micros(span)); }
  void Put(const std::vector<Span>& spans) {
    PutNumber(spans.size(), out);
    for (const Span& span : spans) (*this)(span.from_us, span.to_us);
  }
  void Put(auto number) { PutSigned(static_cast<std::int64_t>(number), out); }
};

struct FieldReader {
  ByteReader in;

  void operator()(auto&... fields) { (Take(fields), ...); }
  void Take(std::string& text) { text = in.Text(); }
  void Take(Duration& span) { span = std::chrono::microseconds(in.Signed()); }
  void Take(std::vector<Span>& spans) {
    spans.resize(in.Count());
    for (Span& span : spans) (*this)(span.from_us, span.to_us);
  }
  template <typename Number>
  void Take(Number& number) {
    number = static_cast<Number>(in.Signed());
  }
};

}  // namespace

Memory::Memory(const relay::SourceState& state) : topic_(state.Open("opcua")) {}

Status Memory::Load() {
  bool sound = true;
  RETURN_IF_ERROR(topic_.ForEach([&](const storage::Memo& memo) { sound &= Decode(memo); }));
  return sound ? Ok() : Fail(Code::kDataLoss, "its state in the log is from a newer version");
}

bool Memory::Decode(const storage::Memo& memo) {
  FieldReader read{ByteReader(memo.value)};
  if (memo.name == kTicketMemo) read(ticket_);
  if (memo.name == kSubscriptionMemo) Fields(read, subscription_);
  if (memo.name == kPositionMemo) Fields(read, position_);
  if (memo.name < kFirstPage) return read.in.ok();
  const std::size_t first = (memo.name - kFirstPage) / 3 * kItemsInAPage;
  // Tags that have left the config keep their slots until their items are deleted.
  if (first > 4 * tags::kMaxTags) return false;
  for (std::size_t slot = first; !read.in.rest().empty(); ++slot) {
    if (slot >= items_.size()) items_.resize(slot + 1);
    if (memo.name == ItemsMemo(first)) Fields(read, items_[slot]);
    if (memo.name == MarksMemo(first)) MarkFields(read, items_[slot]);
    if (memo.name == DigestsMemo(first)) read(items_[slot].digest);
  }
  return read.in.ok();
}

std::string Memory::Encode(std::uint64_t name) const {
  FieldWriter write;
  const auto put = [&write](auto copy) { Fields(write, copy); };
  if (name == kTicketMemo) write(ticket_);
  if (name == kSubscriptionMemo) put(subscription_);
  if (name == kPositionMemo) put(position_);
  if (name < kFirstPage) return write.out;
  const std::size_t first = (name - kFirstPage) / 3 * kItemsInAPage;
  const Item unmarked;
  for (std::size_t slot = first; slot < std::min(first + kItemsInAPage, items_.size()); ++slot) {
    const Item& item = items_[slot];
    if (name == ItemsMemo(first)) put(item);
    if (name == MarksMemo(first)) MarkFields(write, item.has_history ? item : unmarked);
    if (name == DigestsMemo(first)) write(item.digest);
  }
  return write.out;
}

std::string& Memory::ChangeTicket() {
  changed_.insert(kTicketMemo);
  return ticket_;
}

Subscription& Memory::ChangeSubscription() {
  changed_.insert(kSubscriptionMemo);
  return subscription_;
}

Position& Memory::ChangePosition() {
  changed_.insert(kPositionMemo);
  return position_;
}

Item& Memory::ChangeItem(std::size_t slot) {
  if (slot == items_.size()) items_.emplace_back();
  changed_.insert({ItemsMemo(slot), MarksMemo(slot), DigestsMemo(slot)});
  return items_.at(slot);
}

Item& Memory::ChangeMarks(std::size_t slot) {
  Item& item = items_.at(slot);
  if (item.has_history) changed_.insert(MarksMemo(slot));
  return item;
}

bool Memory::SetDigest(std::size_t slot, std::uint64_t digest) {
  if (std::exchange(items_.at(slot).digest, digest) == digest) return false;
  changed_.insert(DigestsMemo(slot));
  return true;
}

relay::StateChanges Memory::TakeChanges() {
  relay::StateChanges changes;
  for (const std::uint64_t name : std::exchange(changed_, {}))
    changes.push_back(topic_.Put({name, Encode(name)}));
  return changes;
}

}  // namespace forebay::opcua
