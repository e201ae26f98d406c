// How requests and answers travel on a link, and how an answer is tied to its request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "sources/modbus/protocol.h"

namespace forebay::modbus {

struct Arrival {
  // Whether it answers the latest request to its unit.
  enum class Match { kLatest, kEarlier, kCannotTell };

  Answer answer;
  Match match = Match::kLatest;
};

class Framing {
 public:
  virtual ~Framing() = default;

  // True if a request may be sent while another unit has yet to answer.
  virtual bool can_overlap() const = 0;
  // A request that must be sent first, because an answer to `span` could not be told from a late
  // one. Ask again after its answer.
  virtual std::optional<Span> ProbeBefore(const Span& span, Instant now) = 0;
  // The bytes to send. From now on, the request counts as unanswered.
  virtual std::string Send(const Span& span, Instant now) = 0;
  // The answers that these bytes complete. After a failure, the connection must be replaced.
  virtual Result<std::vector<Arrival>> Receive(std::string_view bytes) = 0;
  // How many bytes have come that are no whole answer, and may have been meant as one.
  virtual std::size_t stray_bytes() const = 0;
  virtual void OnNewConnection() = 0;
};

}  // namespace forebay::modbus
