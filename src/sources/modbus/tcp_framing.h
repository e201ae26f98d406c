// Modbus TCP. An answer repeats its request's transaction id, but has no checksum. So the danger
// is an answer that was cut short, and whose missing bytes the next answer seems to supply.
#pragma once

#include <deque>

#include "sources/modbus/framing.h"

namespace forebay::modbus {

class TcpFraming final : public Framing {
 public:
  bool can_overlap() const override { return true; }
  std::optional<Span> ProbeBefore(const Span& /*span*/, Instant /*now*/) override {
    return std::nullopt;
  }
  std::string Send(const Span& span, Instant now) override;
  Result<std::vector<Arrival>> Receive(std::string_view bytes) override;
  std::size_t stray_bytes() const override { return received_.size(); }
  void OnNewConnection() override;

 private:
  struct Request {
    std::uint16_t id = 0;
    Span span;
    bool latest = true;  // to its unit
  };

  Result<std::vector<std::string_view>> WholeFrames() const;
  Result<Arrival> Match(std::string_view frame);

  std::deque<Request> unanswered_;
  std::string received_;
  std::uint16_t last_id_ = 0;
};

}  // namespace forebay::modbus
