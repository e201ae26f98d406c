// Splits an event into records, and decides which of them each of a source's tables gets. It does
// that once for all the tables, so no record can be left by every table to another.
//
// Conditions are tested on the records as the source splits them. A route that splits the event in
// another way gets its own records of each document that has a match, or of the whole event if the
// two do not share their documents.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "config/config.h"
#include "relay/delivery/sink.h"
#include "rows/route/condition.h"

namespace forebay::rows {

relay::Tables TableOf(const config::RowShape& shape);

// What the events of one source have in common. It and its events are for one thread at a time.
class Router {
 public:
  // `formats` must outlive it. `tables` are the shapes of the source, of its routes, or of both.
  Router(const EventFormats& formats, const std::vector<const config::RowShape*>& tables);
  Router(const Router&) = delete;

 private:
  friend class RoutedEvent;

  // One way to split an event. The first is the one whose records are tested.
  struct Way {
    config::Splitting keys;
    std::size_t documents;  // the first way that differs from it only in `records`
  };
  struct Table {
    relay::Tables bit;
    std::size_t way;
  };

  std::size_t WayOf(const config::Splitting& keys);
  // Fails for a kind of source that this program does not have.
  Result<std::unique_ptr<Envelope>> NewEnvelope(const std::string& kind) const;

  const EventFormats& formats_;
  const config::RowShape shape_;  // of any one table
  Conditions conditions_;
  std::vector<Way> ways_;
  std::vector<Table> tables_;
};

// Failures quote nothing of the event. All that it returns lasts until the next Open.
class RoutedEvent final : public relay::SplitEvent {
 public:
  // What one table gets.
  struct Share {
    // One for each record; or a single kElsewhere, if none of them concerns the table.
    std::span<const relay::Fate> fates;
    std::size_t rows = 0;
    Splitter* splitter = nullptr;          // null if nothing concerns the table, or after a failure
    bool answers_for_empty_event = false;  // it is this table's business that there is no record
    Status failure;                        // why none of its rows can be made
  };

  explicit RoutedEvent(std::shared_ptr<Router> router);

  bool Open(const storage::Origin& origin, const storage::Event& event, std::size_t room) override;
  relay::Tables tables() const override { return concerned_; }
  std::size_t bytes() const override;

  const storage::Event& event() const { return event_; }
  Envelope& envelope() { return *envelope_; }
  // The splitter of a large event lasts only until another table asks for its share.
  Share ShareOf(relay::Tables table);

 private:
  struct Way {
    std::unique_ptr<Documents> documents;  // only of a way that is the first to have them
    std::unique_ptr<Splitter> splitter;
    bool read = false;
    bool picked = false;
  };
  struct Part {
    std::size_t first_fate = 0;
    std::size_t records = 0;
    std::size_t rows = 0;
    bool answers_for_empty_event = false;
  };
  // The values that have tested records in them, in the order of their addresses.
  using Containers = std::vector<std::pair<const Value*, Verdict>>;

  Status OpenEnvelope(const storage::Origin& origin);
  // Frees what the other ways hold, if that is much. They are split again when they are needed.
  void MakeRoomFor(std::size_t way);
  // These return null or false if the event needs more than its room.
  Splitter* Split(std::size_t way);
  bool RouteByBody();
  bool RouteWhole(std::size_t table, Verdict verdict);

  static Containers ContainersOf(Splitter& tested, const std::vector<Verdict>& verdicts);
  std::vector<Verdict> VerdictsByDocument(Splitter& splitter, const Containers& containers);
  void Assign(std::size_t table, std::span<const Verdict> verdicts);

  const std::shared_ptr<Router> router_;
  std::string kind_;  // of the envelope
  std::unique_ptr<Envelope> envelope_;
  std::vector<Way> ways_;  // as in the router

  storage::Event event_;
  Status failure_;  // why it could not be routed
  std::size_t room_ = 0;
  std::size_t estimate_ = 0;  // of the most memory that it can need
  relay::Tables concerned_ = 0;
  std::vector<Part> parts_;  // as the router's tables
  std::vector<relay::Fate> fates_;
  std::vector<Verdict> verdicts_;
};

// For the relay::SharedReader of one set of streams, which are those of `source` and its routes.
std::function<std::unique_ptr<relay::SplitEvent>()> SplitEventsOf(const EventFormats& formats,
                                                                  const config::Source& source);

}  // namespace forebay::rows
