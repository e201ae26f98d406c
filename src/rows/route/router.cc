#include "rows/route/router.h"

#include <algorithm>
#include <bit>

namespace forebay::rows {
namespace {

using relay::Fate;

Fate FateUnder(Verdict verdict, relay::Tables table) {
  if ((verdict & table) != 0) return Fate::kRow;
  return verdict == 0 && table == relay::kOwnTable ? Fate::kFiltered : Fate::kElsewhere;
}

}  // namespace

relay::Tables TableOf(const config::RowShape& shape) {
  const auto& routes = shape.routing.routes;
  const auto route = std::ranges::find(routes, shape.route, &config::Routing::Route::name);
  return route == routes.end() ? relay::kOwnTable : relay::TableOfRoute(route - routes.begin());
}

Router::Router(const EventFormats& formats, const std::vector<const config::RowShape*>& tables)
    : formats_(formats), shape_(*tables.front()), conditions_(shape_.routing) {
  WayOf(shape_.routing.splitting);
  for (const config::RowShape* table : tables)
    tables_.push_back({TableOf(*table), WayOf(table->splitting)});
}

std::size_t Router::WayOf(const config::Splitting& keys) {
  const auto known = std::ranges::find(ways_, keys, &Way::keys);
  if (known != ways_.end()) return known - ways_.begin();
  const auto shares_documents = [&keys](const Way& way) {
    config::Splitting theirs = way.keys;
    theirs.records = keys.records;
    return theirs == keys;
  };
  const std::size_t documents = std::ranges::find_if(ways_, shares_documents) - ways_.begin();
  ways_.push_back({keys, documents});
  return ways_.size() - 1;
}

Result<std::unique_ptr<Envelope>> Router::NewEnvelope(const std::string& kind) const {
  if (formats_.contains(kind)) return formats_.at(kind).envelope(shape_);
  return Fail(Code::kUnimplemented, "a newer version of Forebay stored this kind of event");
}

RoutedEvent::RoutedEvent(std::shared_ptr<Router> router)
    : router_(std::move(router)), ways_(router_->ways_.size()), parts_(router_->tables_.size()) {}

Status RoutedEvent::OpenEnvelope(const storage::Origin& origin) {
  if (!envelope_ || kind_ != origin.kind) {
    ASSIGN_OR_RETURN(envelope_, router_->NewEnvelope(origin.kind));
    kind_ = origin.kind;
  }
  envelope_->SetReceivedTime(event_.received_at_us);
  return envelope_->Open(event_.bytes);
}

bool RoutedEvent::Open(const storage::Origin& origin, const storage::Event& event,
                       std::size_t room) {
  event_ = event;
  room_ = room;
  estimate_ = event.bytes.size();  // the envelope may need a copy
  concerned_ = 0;
  formats::Empty(fates_);
  for (Way& way : ways_) way.read = way.picked = false;
  if (estimate_ > room) return false;
  failure_ = OpenEnvelope(origin);
  if (!failure_.ok()) {
    // Nobody can tell whose it is, so each table keeps a dead letter of it.
    concerned_ = ~relay::Tables{0};
    return true;
  }
  Conditions& conditions = router_->conditions_;
  Facts facts(origin, event_, *envelope_, envelope_->body());
  conditions.Open(facts);
  if (conditions.read_body()) {
    const bool routed = RouteByBody();
    conditions.FreeScratch();
    formats::Empty(verdicts_);
    if (!routed) return false;
  } else {
    const Verdict verdict = conditions.OfEvent();
    for (std::size_t table = 0; table < parts_.size(); ++table) {
      if (!RouteWhole(table, verdict)) return false;
    }
  }
  return true;
}

void RoutedEvent::MakeRoomFor(std::size_t way) {
  constexpr std::size_t kMostForOtherWays = 16 << 20;
  const std::size_t documents = router_->ways_[way].documents;
  std::size_t bytes = 0;
  for (std::size_t other = 0; other < ways_.size(); ++other) {
    const Way& held = ways_[other];
    if (held.documents && other != documents) bytes += held.documents->bytes();
    if (held.splitter && other != way) bytes += held.splitter->bytes();
  }
  if (bytes <= kMostForOtherWays) return;
  for (std::size_t other = 0; other < ways_.size(); ++other) {
    Way& held = ways_[other];
    held =
        other == documents ? Way{.documents = std::move(held.documents), .read = held.read} : Way{};
  }
}

Splitter* RoutedEvent::Split(std::size_t way) {
  if (ways_[way].picked) return ways_[way].splitter.get();
  if (ways_.size() > 1) MakeRoomFor(way);
  const Router::Way& plan = router_->ways_[way];
  Way& owner = ways_[plan.documents];
  if (!owner.documents) {
    owner.documents = std::make_unique<Documents>(router_->ways_[plan.documents].keys,
                                                  router_->shape_.routing.field_names);
  }
  if (!std::exchange(owner.read, true)) {
    estimate_ += owner.documents->Decode(*envelope_);
    if (estimate_ > room_) return nullptr;
    owner.documents->Read(*envelope_);
  }
  std::unique_ptr<Splitter>& splitter = ways_[way].splitter;
  if (!splitter) splitter = std::make_unique<Splitter>(*owner.documents, plan.keys.records);
  splitter->Pick();
  ways_[way].picked = true;
  return splitter.get();
}

bool RoutedEvent::RouteWhole(std::size_t table, Verdict verdict) {
  const Router::Table& plan = router_->tables_[table];
  const Fate fate = FateUnder(verdict, plan.bit);
  if (fate == Fate::kElsewhere) return true;
  // What is filtered out is split too, since the count is of records.
  const Splitter* splitter = Split(plan.way);
  if (splitter == nullptr) return false;
  const std::size_t records = splitter->size();
  parts_[table] = {fates_.size(), records, fate == Fate::kRow ? records : 0, fate == Fate::kRow};
  fates_.insert(fates_.end(), records, fate);
  concerned_ |= plan.bit;
  return true;
}

bool RoutedEvent::RouteByBody() {
  Conditions& conditions = router_->conditions_;
  Splitter* tested = Split(0);
  if (tested == nullptr) return false;
  // For a table that does not share the documents. It is filtered out only if each record is.
  Verdict of_event = tested->size() == 0 ? conditions.OfDocument(*tested, nullptr) : 0;
  verdicts_.resize(tested->size());
  const Status& over_limit = tested->documents().json().over_limit();
  for (std::size_t record = 0; record < verdicts_.size() && over_limit.ok(); ++record)
    of_event |= verdicts_[record] = conditions.OfRecord(*tested, record);
  if (!over_limit.ok()) {
    // A condition could not be tested, so the event is bad, as one is that cannot be read.
    failure_ = over_limit;
    concerned_ = relay::kOwnTable;
    return true;
  }

  // Growing would hold the fates of a large event twice.
  fates_.reserve(verdicts_.size() * std::popcount(of_event | relay::kOwnTable));
  std::optional<Containers> containers;
  for (std::size_t table = 0; table < parts_.size(); ++table) {
    const Router::Table& plan = router_->tables_[table];
    if (router_->ways_[plan.way].documents != 0) continue;
    if (plan.way != 0) {
      if (!containers) containers = ContainersOf(*tested, verdicts_);
      Assign(table, VerdictsByDocument(*Split(plan.way), *containers));
    } else if (plan.bit == relay::kOwnTable || (of_event & plan.bit) != 0) {
      Assign(table, verdicts_);
    }
  }
  // These come last, since they may free the documents that were tested.
  for (std::size_t table = 0; table < parts_.size(); ++table) {
    const bool has_its_own = router_->ways_[router_->tables_[table].way].documents != 0;
    if (has_its_own && !RouteWhole(table, of_event)) return false;
  }
  return true;
}

void RoutedEvent::Assign(std::size_t table, std::span<const Verdict> verdicts) {
  const relay::Tables bit = router_->tables_[table].bit;
  const auto concerns = [bit](Verdict verdict) {
    return FateUnder(verdict, bit) != Fate::kElsewhere;
  };
  const bool answers = verdicts.empty() && bit == relay::kOwnTable;
  if (!answers && std::ranges::none_of(verdicts, concerns)) return;
  const std::size_t first = fates_.size();
  fates_.resize(first + verdicts.size());
  const std::span<Fate> fates = std::span(fates_).subspan(first);
  std::ranges::transform(verdicts, fates.begin(),
                         [bit](Verdict verdict) { return FateUnder(verdict, bit); });
  const auto rows = static_cast<std::size_t>(std::ranges::count(fates, Fate::kRow));
  parts_[table] = {first, verdicts.size(), rows, answers};
  concerned_ |= bit;
}

// Null stands for whatever is not valid enough to have a value.
RoutedEvent::Containers RoutedEvent::ContainersOf(Splitter& tested,
                                                  const std::vector<Verdict>& verdicts) {
  Containers all;
  std::vector<const Value*> lineage;
  std::vector<std::size_t> last_at_depth;  // neighbouring records share most of their lineage
  for (std::size_t record = 0; record < verdicts.size(); ++record) {
    tested.Lineage(record, lineage);
    if (lineage.empty()) lineage.push_back(nullptr);
    for (std::size_t depth = 0; depth < lineage.size(); ++depth) {
      const Value* value = lineage[lineage.size() - 1 - depth];
      if (depth == last_at_depth.size()) last_at_depth.push_back(all.size());
      std::size_t& at = last_at_depth[depth];
      if (at < all.size() && all[at].first != value) at = all.size();
      if (at == all.size()) all.emplace_back(value, 0);
      all[at].second |= verdicts[record];
    }
  }
  std::ranges::sort(all, std::less(), &Containers::value_type::first);
  // The first entry of a value speaks for the rest.
  for (std::size_t i = all.size(); i > 1; --i) {
    if (all[i - 2].first == all[i - 1].first) all[i - 2].second |= all[i - 1].second;
  }
  return all;
}

// A record goes by the nearest value around it that has tested records in it.
std::vector<Verdict> RoutedEvent::VerdictsByDocument(Splitter& splitter,
                                                     const Containers& containers) {
  std::vector<Verdict> verdicts(splitter.size());
  std::vector<const Value*> lineage;
  std::optional<Containers::value_type> untested;  // the last document that has no tested record
  for (std::size_t record = 0; record < verdicts.size(); ++record) {
    splitter.Lineage(record, lineage);
    if (lineage.empty()) lineage.push_back(nullptr);
    const auto has_verdict = [&](const Value* value) {
      const auto found =
          std::ranges::lower_bound(containers, value, std::less(), &Containers::value_type::first);
      if (found == containers.end() || found->first != value) return false;
      verdicts[record] = found->second;
      return true;
    };
    if (std::ranges::any_of(lineage, has_verdict)) continue;
    if (!untested || untested->first != lineage.back())
      untested = {lineage.back(), router_->conditions_.OfDocument(splitter, lineage.back())};
    verdicts[record] = untested->second;
  }
  return verdicts;
}

std::size_t RoutedEvent::bytes() const {
  constexpr std::size_t kFixedBytes = 2048;
  if (estimate_ > room_) return estimate_;
  std::size_t bytes = kFixedBytes + event_.bytes.size() + formats::BytesOf(fates_);
  for (const Way& way : ways_) {
    if (way.documents) bytes += way.documents->bytes();
    if (way.splitter) bytes += way.splitter->bytes();
  }
  return bytes;
}

RoutedEvent::Share RoutedEvent::ShareOf(relay::Tables table) {
  static constexpr Fate kOneRow = Fate::kRow;
  static constexpr Fate kNoRow = Fate::kElsewhere;
  if ((concerned_ & table) == 0) return {{&kNoRow, 1}};
  if (!failure_.ok()) return {.fates = {&kOneRow, 1}, .rows = 1, .failure = failure_};
  const auto plan = std::ranges::find(router_->tables_, table, &Router::Table::bit);
  const Part& part = parts_[plan - router_->tables_.begin()];
  Share share{std::span(fates_).subspan(part.first_fate, part.records), part.rows};
  room_ = kAnyRoom;  // it has fitted once
  Splitter* splitter = Split(plan->way);
  // The limits on JSON in strings count all that has been read since the documents were.
  if (splitter->size() != part.records) {
    share.failure = Invalid("the body has too much JSON in its strings");
    return share;
  }
  share.splitter = splitter;
  share.answers_for_empty_event = part.answers_for_empty_event;
  return share;
}

std::function<std::unique_ptr<relay::SplitEvent>()> SplitEventsOf(const EventFormats& formats,
                                                                  const config::Source& source) {
  std::vector<const config::RowShape*> tables;
  for (const config::Source* to : DestinationsOf(source)) tables.push_back(&to->rows);
  return [router = std::make_shared<Router>(formats, tables)] {
    return std::make_unique<RoutedEvent>(router);
  };
}

}  // namespace forebay::rows
