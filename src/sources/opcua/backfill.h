// Fetches what a gap has left out: each tag's present value after a lost message, and the values in
// between from the server's history.
#pragma once

#include "sources/opcua/gaps.h"
#include "sources/opcua/items.h"

namespace forebay::opcua {

class Backfill {
 public:
  Backfill(const relay::Port& port, Server& server, Memory& memory, Dictionary& dictionary,
           Store& store, const Items& items, Gaps& gaps);

  // Drops what is under way, which belongs to the last connection or subscription.
  void Restart() {
    reading_.reset();
    present_.reset();
  }
  // Call it when a message has been stored, which may have marked gaps.
  void OnStored() { may_have_gaps_ = true; }

  bool has_work() const;
  // Stores about one event. Call it only while the server's queues are empty. It fails only with
  // the connection.
  Status Step();

 private:
  // The gap that is being read. A continuation point works only with the request that gave it.
  struct Reading {
    std::size_t slot = 0;
    Span span;
    std::string continuation;
    int empty_pages = 0;
  };

  // Values that were read after a loss. Until the subscription has caught up with them, it may
  // still send older ones, which history must not repeat.
  struct PresentValues {
    std::vector<TagSample> values;
    std::int64_t read_us = 0;
    Instant give_up_at;  // in case the server's clocks disagree
    std::uint64_t losses = 0;
  };

  bool LacksPresentValue(std::size_t slot) const;
  Status ReadPresentValues();
  void StorePresentValues(PresentValues present);
  Status ReadPage(Reading& reading, std::vector<TagSample>& found);

  const relay::Port port_;
  Server& server_;
  Memory& memory_;
  Dictionary& dictionary_;
  Store& store_;
  const Items& items_;
  Gaps& gaps_;
  bool may_have_gaps_ = true;
  std::optional<Reading> reading_;
  std::optional<PresentValues> present_;
  bool warned_ = false;
};

inline constexpr relay::Counter kHistoricalValues = {
    "historical_values", "Values that were read from a server's history to fill a gap", "history",
    "value"};

}  // namespace forebay::opcua
