#include "sources/opcua/items.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::opcua {
namespace {

using ItemState = Item::State;

constexpr std::size_t kItemsInABatch = 1000;
constexpr StatusCode kBadUnexpectedError = 0x80010000;

bool KeepsHistory(const Sample& access_level) {
  constexpr char kHistoryRead = 4;
  return access_level.variant.size() == 2 && (access_level.variant[1] & kHistoryRead) != 0;
}

}  // namespace

Items::Items(const relay::Port& port, const Options& options, Server& server, Memory& memory,
             Dictionary& dictionary, Store& store)
    : port_(port),
      options_(options),
      server_(server),
      memory_(memory),
      dictionary_(dictionary),
      store_(store),
      tags_(memory.items().size()),
      backoff_(2s, 1min, port.seed()) {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> known;
  Slots vacant;
  for (std::size_t slot = tags_.size(); slot-- > 0;) {
    const Item& item = memory_.items()[slot];
    if (item.tag.empty()) vacant.push_back(slot);
    known[{item.tag, item.node_text}] = slot;
    if (item.state != ItemState::kAbsent) slots_[item.handle] = slot;
  }
  std::vector<const Tag*> added;
  for (const Tag& tag : *options.tags) {
    const auto found = known.find({tag.name, tag.node_text});
    (found != known.end() ? tags_[found->second] : added.emplace_back()) = &tag;
  }
  // Its item may be deleted at any moment from now on, so no later config may take it over.
  for (std::size_t slot = 0; slot < tags_.size(); ++slot) {
    if (tags_[slot] == nullptr && !memory_.items()[slot].tag.empty())
      memory_.ChangeItem(slot).node_text.clear();
  }
  for (const Tag* tag : added) {
    const std::size_t slot = vacant.empty() ? tags_.size() : vacant.back();
    vacant.empty() ? tags_.push_back(nullptr) : vacant.pop_back();
    tags_[slot] = tag;
    memory_.ChangeItem(slot) = {tag->name, tag->node_text};
  }
}

void Items::OnConnected() {
  announced_.clear();
  busy_ = true;
  backoff_.Reset();
  retry_at_ = port_.clock().Now();
}

void Items::OnSubscriptionLost() {
  for (std::size_t slot = 0; slot < tags_.size(); ++slot) Forget(slot);
  OnConnected();
}

void Items::OnStatus(std::size_t slot, StatusCode status) {
  const StatusCode fault = IsFaultOfNode(status) ? status : 0;
  if (fault == memory_.items()[slot].fault) return;
  memory_.ChangeItem(slot).fault = fault;
  to_retry_.erase(slot);
  readable_since_us_.erase(slot);
  busy_ = true;
}

std::optional<std::size_t> Items::SlotOf(std::uint32_t handle) const {
  const auto found = slots_.find(handle);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<NodeId> Items::NodeOf(std::size_t slot) const {
  if (tags_[slot] == nullptr) return std::nullopt;
  return tags_[slot]->node.In(dictionary_.definitions().namespaces);
}

Items::Slots Items::Batch(const std::function<bool(std::size_t, const Item&)>& wanted) const {
  Slots slots;
  for (std::size_t slot = 0; slot < tags_.size() && slots.size() < kItemsInABatch; ++slot) {
    if (!memory_.items()[slot].tag.empty() && wanted(slot, memory_.items()[slot]))
      slots.push_back(slot);
  }
  return slots;
}

ItemTerms Items::TermsOf(std::size_t slot) const {
  const Item& item = memory_.items()[slot];
  return {NodeOf(slot).value_or(NodeId()), item.handle, item.id, tags_[slot]->sampling_interval,
          tags_[slot]->queue_size};
}

Status Items::Step() {
  if (!announced_.empty()) return Create(std::exchange(announced_, {}));
  if (!busy_) return Retry();
  Slots slots =
      Batch([](std::size_t, const Item& item) { return item.state == ItemState::kInDoubt; });
  if (!slots.empty()) return ResolveDoubts(slots);
  // Removal comes first, since the server may have no room for more.
  slots = Batch([this](std::size_t slot, const Item& item) {
    return tags_[slot] == nullptr ||
           (item.state == ItemState::kPresent && to_retry_.contains(slot));
  });
  if (!slots.empty()) return Remove(slots);
  slots = Batch([this](std::size_t slot, const Item& item) {
    return item.state == ItemState::kPresent &&
           (item.asked_sampling != tags_[slot]->sampling_interval ||
            item.asked_queue != tags_[slot]->queue_size);
  });
  if (!slots.empty()) return Modify(slots);
  slots = Batch([this](std::size_t slot, const Item& item) {
    return item.state == ItemState::kAbsent && (item.fault == 0 || to_retry_.contains(slot));
  });
  if (!slots.empty()) return Announce(slots);
  busy_ = false;
  // Nodes come and go when the machine gets a new program, whose structures may differ.
  dictionary_.Reset(dictionary_.definitions().namespaces);
  Report();
  return Ok();
}

// Where the server cannot list its items, one that it did create stays there, and is ignored.
Status Items::ResolveDoubts(const Slots& slots) {
  const Result<std::vector<ItemTerms>> listed = server_.ListItems(subscription());
  if (IsLinkFailure(listed.status())) return listed.status();
  for (const ItemTerms& found : listed.value_or(std::vector<ItemTerms>())) {
    const std::optional<std::size_t> slot = SlotOf(found.handle);
    if (!slot || memory_.items()[*slot].state != ItemState::kInDoubt) continue;
    Item& item = memory_.ChangeItem(*slot);
    item.state = ItemState::kPresent;
    item.id = found.id;
    item.asked_queue = 0;  // modifying it shows what was granted
  }
  for (const std::size_t slot : slots) {
    if (memory_.items()[slot].state == ItemState::kInDoubt) Forget(slot);
  }
  store_.Offer({});
  return Ok();
}

Status Items::Remove(const Slots& slots) {
  std::vector<ItemTerms> present;
  for (const std::size_t slot : slots) {
    const Item& item = memory_.items()[slot];
    if (item.state == ItemState::kPresent) present.push_back({.id = item.id});
  }
  if (const Status done = server_.DeleteItems(subscription(), present); IsLinkFailure(done))
    return done;
  for (const std::size_t slot : slots) {
    Forget(slot);
    if (tags_[slot] == nullptr) memory_.ChangeItem(slot) = {};
  }
  store_.SyncMemory();
  return Ok();
}

Status Items::Modify(const Slots& slots) {
  std::vector<ItemTerms> terms;
  for (const std::size_t slot : slots) terms.push_back(TermsOf(slot));
  Status done = server_.ModifyItems(subscription(), terms);
  if (IsLinkFailure(done)) return done;
  std::int64_t refused = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Item& item = memory_.items()[slots[i]];
    if (!done.ok() || IsBad(terms[i].status)) {
      ++refused;
      terms[i] = {.id = item.id, .sampling_interval = item.sampling, .queue_size = item.queue};
    }
    Grant(slots[i], terms[i]);
  }
  if (refused > 0)
    port_.Warn(
        fmt::format("the server refuses a new sampling interval or queue size for {}, which "
                    "keep their old ones until the subscription ends",
                    Counted(refused, "tag")));
  store_.Offer({});
  return Ok();
}

// A handle must be on disk before the server can send a value under it.
Status Items::Announce(const Slots& slots) {
  std::vector<TagSample> rows;
  std::vector<NodeId> nodes;
  Slots resolved;
  for (const std::size_t slot : slots) {
    if (std::optional<NodeId> node = NodeOf(slot)) {
      nodes.push_back(*std::move(node));
      resolved.push_back(slot);
    }
  }
  const Result<std::vector<Sample>> access =
      options_.fill_from_history ? server_.Read(nodes, Attribute::kAccessLevel) : Invalid("");
  if (IsLinkFailure(access.status())) return access.status();
  for (const std::size_t slot : slots) {
    to_retry_.erase(slot);
    if (!NodeOf(slot)) SetFault(slot, kBadNodeIdUnknown, rows);
  }
  for (std::size_t i = 0; i < resolved.size(); ++i) {
    Item& item = memory_.ChangeItem(resolved[i]);
    item.state = ItemState::kInDoubt;
    item.has_history = access.ok() && KeepsHistory((*access)[i]);
    if (item.handle == 0) item.handle = memory_.ChangeSubscription().next_handle++;
    slots_[item.handle] = resolved[i];
  }
  announced_ = std::move(resolved);
  store_.Offer(rows);
  store_.SyncMemory();
  return Ok();
}

Status Items::Create(const Slots& slots) {
  std::vector<ItemTerms> terms;
  for (const std::size_t slot : slots) {
    terms.push_back(TermsOf(slot));
    terms.back().status = kBadUnexpectedError;  // stays, if the server refuses the whole call
  }
  if (const Status done = server_.CreateItems(subscription(), terms); IsLinkFailure(done))
    return done;
  std::vector<TagSample> rows;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Item& item = memory_.ChangeItem(slots[i]);
    if (IsBad(terms[i].status)) {
      item.state = ItemState::kAbsent;
      slots_.erase(item.handle);
      SetFault(slots[i], terms[i].status, rows);
    } else {
      item.fault = 0;
      Grant(slots[i], terms[i]);
    }
  }
  store_.Offer(rows);
  store_.SyncMemory();
  return Ok();
}

// Reading a node shows whether it is back, and wears neither the server nor the disk.
Status Items::Retry() {
  ASSIGN_OR_RETURN(const ServerFacts facts, server_.ReadFacts());
  dictionary_.Reset(facts.namespaces);
  Slots slots;
  std::vector<NodeId> nodes;
  for (std::size_t slot = 0; slot < tags_.size(); ++slot) {
    if (memory_.items()[slot].fault == 0) continue;
    if (std::optional<NodeId> node = NodeOf(slot)) {
      slots.push_back(slot);
      nodes.push_back(*std::move(node));
    }
  }
  const Result<std::vector<Sample>> values = server_.Read(nodes, Attribute::kValue);
  if (IsLinkFailure(values.status())) return values.status();
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (values.ok() && IsFaultOfNode((*values)[i].status)) {
      readable_since_us_.erase(slots[i]);
      continue;
    }
    // An item that has begun to work again by itself has values in its queue, and must stay.
    const std::int64_t since_us =
        readable_since_us_.try_emplace(slots[i], facts.now_us).first->second;
    if (memory_.items()[slots[i]].state == ItemState::kPresent &&
        memory_.position().drained_us <= since_us)
      continue;
    readable_since_us_.erase(slots[i]);
    to_retry_.insert(slots[i]);
  }
  retry_at_ = kNever;
  busy_ = true;
  return Ok();
}

void Items::Forget(std::size_t slot) {
  Item& item = memory_.ChangeItem(slot);
  slots_.erase(item.handle);
  item.state = ItemState::kAbsent;
  item.handle = item.id = 0;
  item.interrupted = true;
  if (item.fault != 0 && tags_[slot] != nullptr) to_retry_.insert(slot);
}

void Items::Grant(std::size_t slot, const ItemTerms& granted) {
  Item& item = memory_.ChangeItem(slot);
  item.state = ItemState::kPresent;
  item.id = granted.id;
  item.asked_sampling = tags_[slot]->sampling_interval;
  item.asked_queue = tags_[slot]->queue_size;
  item.sampling = granted.sampling_interval;
  item.queue = granted.queue_size;
  if (item.queue == 0 || item.queue >= item.asked_queue || std::exchange(warned_of_queues_, true))
    return;
  port_.Warn(
      fmt::format("the server queues only {} for the tag {}, and not {}, so it may not bridge "
                  "an outage as long as recovery_window_seconds",
                  Counted(item.queue, "value"), item.tag, item.asked_queue));
}

void Items::SetFault(std::size_t slot, StatusCode status, std::vector<TagSample>& rows) {
  if (std::exchange(memory_.ChangeItem(slot).fault, status) != status)
    rows.push_back({slot, {.status = status}});
}

void Items::Report() {
  const auto faulty = [](const Item& item) { return item.fault != 0; };
  const auto first = std::ranges::find_if(memory_.items(), faulty);
  if (first == memory_.items().end()) {
    retry_at_ = kNever;
    backoff_.Reset();
    return port_.Recovered("tags of ");
  }
  if (retry_at_ == kNever) retry_at_ = port_.clock().Now() + backoff_.Next();
  const char* advice = "`forebay check` lists them";
  if (first->fault == kBadTooManyMonitoredItems)
    advice = "the server is at its limit, so read fewer tags";
  if (!NodeOf(first - memory_.items().begin()))
    advice = "the server lacks its namespace, and `forebay browse` shows those that it has";
  port_.Trouble(Fail(Code::kNotFound, "{} of {} cannot be read, such as {} ({}); {}",
                     std::ranges::count_if(memory_.items(), faulty),
                     Counted(std::ssize(*options_.tags), "tag"), first->tag,
                     StatusName(first->fault), advice),
                "tags of ");
}

}  // namespace forebay::opcua
