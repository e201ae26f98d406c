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

  void OnConnected() { reading_.reset(); }
  // Call it when a message has been stored, which may have marked gaps.
  void OnStored() { may_have_gaps_ = true; }

  bool has_work() const { return may_have_gaps_ || memory_.position().must_reread; }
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

  Status Reread();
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
  bool warned_ = false;
};

inline constexpr relay::Counter kHistoricalValues = {
    "historical_values", "Values that were read from a server's history to fill a gap", "history",
    "value"};

}  // namespace forebay::opcua
