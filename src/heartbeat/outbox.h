// Rows that wait on the gateway for one of its own tables.
#pragma once

#include <memory>

#include "config/config.h"
#include "relay/context.h"
#include "remote/state.h"
#include "rows/envelope.h"

namespace forebay::heartbeat {

// For one thread.
class Outbox {
 public:
  virtual ~Outbox() = default;
  // The oldest rows as JSON: at least one if any wait, and no more once they pass `max_bytes`.
  virtual Result<std::vector<std::string>> Next(std::int64_t max_bytes) = 0;
  // The table has those that Next gave last.
  virtual void OnAcked() = 0;
};

// Each table's columns are beside its rows, as a struct type.
extern const char* const kResultColumns;
std::unique_ptr<Outbox> MakeResultsOutbox(const std::string& gateway_name,
                                          remote::ControlStore& store);

extern const char* const kDeadLetterColumns;
// It remembers in the log which dead letters the table has.
std::unique_ptr<Outbox> MakeDeadLetterOutbox(const relay::Context& context,
                                             const config::Gateway& gateway,
                                             const rows::EventFormats& formats);

}  // namespace forebay::heartbeat
