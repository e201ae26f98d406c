#include "rows/router.h"

#include <algorithm>
#include <unordered_map>

namespace forebay::rows {

using relay::Fate;

Router::Router(const config::RowShape& shape, Splitter& splitter)
    : shape_(shape), splitter_(splitter) {
  const config::Routing& routing = shape.routing;
  if (routing.drop_when)
    reads_body_ = drop_.emplace(*routing.drop_when, routing.splitting.records).reads_body();
  for (const config::Routing::Route& route : routing.routes) {
    if (route.name == shape.route) own_route_ = routes_.size();
    reads_body_ |= routes_.emplace_back(route.when, routing.splitting.records).reads_body();
  }
  config::Splitting but_for_records = shape.splitting;
  but_for_records.records = routing.splitting.records;
  splits_alike_ = shape.splitting == routing.splitting;
  if (reads_body_ && but_for_records != routing.splitting)
    source_splitter_.emplace(routing.splitting, routing.field_names);
}

// It tests every condition whatever the table, so that all tables read the event alike and reach
// the same limits. Otherwise each might leave a record to another.
template <typename Holds>
Fate Router::Decide(const Holds& holds) {
  if (drop_ && holds(*drop_)) return own_route_ ? Fate::kElsewhere : Fate::kFiltered;
  bool taken = !own_route_;
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    if (holds(routes_[i]) && (!own_route_ || own_route_ == i)) taken = own_route_.has_value();
  }
  return taken ? Fate::kRow : Fate::kElsewhere;
}

Fate Router::FateOf(Splitter& splitter, std::size_t record) {
  return Decide([&](Condition& condition) { return condition.Holds(splitter, record); });
}

Fate Router::FateOfDocument(Splitter& splitter, const Value* document) {
  return Decide(
      [&](Condition& condition) { return condition.HoldsForDocument(splitter, document); });
}

const std::vector<Fate>& Router::Open(Facts& facts, Envelope& envelope) {
  if (drop_) drop_->Open(facts);
  for (Condition& route : routes_) route.Open(facts);
  if (!reads_body_ || source_splitter_) {
    const Fate fate =
        reads_body_ ? FateOfWholeEvent(envelope)
                    : Decide([](const Condition& condition) { return condition.HoldsForEvent(); });
    // What is filtered out is split too, since the count is of records.
    if (fate != Fate::kElsewhere) splitter_.Open(envelope);
    fates_.assign(fate == Fate::kElsewhere ? 1 : splitter_.size(), fate);
    answers_for_empty_event_ = fate == Fate::kRow;
    return fates_;
  }
  splitter_.Open(envelope);
  answers_for_empty_event_ = !own_route_;
  fates_.clear();
  if (splits_alike_) {
    for (std::size_t record = 0; record < splitter_.size(); ++record)
      fates_.push_back(FateOf(splitter_, record));
  } else {
    RouteByDocument();
  }
  return fates_;
}

// A record goes by the nearest value around it that has tested records in it.
void Router::RouteByDocument() {
  std::unordered_map<const Value*, bool> has_match;
  std::vector<const Value*> lineage;
  splitter_.Pick(shape_.routing.splitting.records);
  for (std::size_t record = 0; record < splitter_.size(); ++record) {
    const bool taken = FateOf(splitter_, record) == Fate::kRow;
    splitter_.Lineage(record, lineage);
    if (lineage.empty()) has_match[nullptr] |= taken;
    for (const Value* value : lineage) has_match[value] |= taken;
  }
  splitter_.Pick(shape_.splitting.records);
  for (std::size_t record = 0; record < splitter_.size(); ++record) {
    splitter_.Lineage(record, lineage);
    if (lineage.empty()) lineage.push_back(nullptr);
    const auto tested = std::ranges::find_if(
        lineage, [&](const Value* value) { return has_match.contains(value); });
    if (tested == lineage.end())
      has_match[lineage.back()] = FateOfDocument(splitter_, lineage.back()) == Fate::kRow;
    fates_.push_back(has_match[tested == lineage.end() ? lineage.back() : *tested]
                         ? Fate::kRow
                         : Fate::kElsewhere);
  }
}

Fate Router::FateOfWholeEvent(Envelope& envelope) {
  Splitter& tested = *source_splitter_;
  tested.Open(envelope);
  if (tested.size() == 0) return FateOfDocument(tested, nullptr);
  Fate fate = Fate::kFiltered;
  for (std::size_t record = 0; record < tested.size() && fate != Fate::kRow; ++record) {
    if (const Fate next = FateOf(tested, record); next != Fate::kFiltered) fate = next;
  }
  return fate;
}

}  // namespace forebay::rows
