// Decides which of an event's records one table gets.
//
// Conditions are tested on the records as the source splits them. A route that splits the event in
// another way gets its own records of each document that has a match, or of the whole event if the
// two do not share their documents.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "relay/delivery/sink.h"
#include "rows/condition.h"

namespace forebay::rows {

class Router {
 public:
  // `shape` and `splitter`, which splits by the shape's keys, must outlive it.
  Router(const config::RowShape& shape, Splitter& splitter);

  // Splits the envelope's open event, unless the table gets none of it. Returns a fate for each
  // record, or a single one for an event that was not split.
  const std::vector<relay::Fate>& Open(Facts& facts, Envelope& envelope);

  // True if it is this table's business that the open event has no record.
  bool answers_for_empty_event() const { return answers_for_empty_event_; }

 private:
  template <typename Holds>
  relay::Fate Decide(const Holds& holds);
  relay::Fate FateOf(Splitter& splitter, std::size_t record);
  relay::Fate FateOfDocument(Splitter& splitter, const Value* document);
  void RouteByDocument();
  relay::Fate FateOfWholeEvent(Envelope& envelope);

  const config::RowShape& shape_;
  Splitter& splitter_;
  std::optional<Condition> drop_;
  std::deque<Condition> routes_;
  std::optional<std::size_t> own_route_;  // nothing for the source's own table
  bool reads_body_ = false;
  bool splits_alike_ = false;
  std::optional<Splitter> source_splitter_;  // unless the two share their documents
  std::vector<relay::Fate> fates_;
  bool answers_for_empty_event_ = false;
};

}  // namespace forebay::rows
