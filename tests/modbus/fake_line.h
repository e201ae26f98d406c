// Units behind one wire, on a manual clock. Each answer's data shows which request it is for.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "sources/modbus/protocol.h"
#include "sources/modbus/wire.h"
#include "tests/support/basics.h"

namespace forebay::modbus {

class FakeLine final : public Dialer {
 public:
  struct Request {
    Span span;
    Instant at;
    std::string data;  // that it was answered with
  };
  // What a test may do to one answer. It is lost if `bytes` are emptied.
  struct Sending {
    Span span;
    std::string bytes;
    Duration delay = 5ms;
  };

  FakeLine(const Clock& clock, bool rtu) : clock_(clock), rtu_(rtu) {}
  FakeLine(const FakeLine&) = delete;
  FakeLine& operator=(const FakeLine&) = delete;

  std::unique_ptr<Wire> Dial() override {
    ++dials;
    // An RTU gateway passes what its serial line says to whoever is connected.
    if (!rtu_) coming_.clear();
    on_dial();
    return std::make_unique<End>(*this);
  }
  void Inject(std::string bytes, Duration delay = {}) {
    coming_.emplace(clock_.Now() + delay, std::move(bytes));
  }
  Instant next_arrival() const {
    const auto later = coming_.upper_bound(clock_.Now());
    return later == coming_.end() ? kNever : later->first;
  }

  std::function<void()> on_dial = [] {};
  std::function<void(Sending&)> meddle = [](Sending& /*answer*/) {};
  std::function<Fault(const Span&)> refuse = [](const Span& /*span*/) { return Fault::kNone; };
  // By default, the first register of each answer counts the requests.
  std::function<int(const Span&, int address)> word = [this](const Span& span, int address) {
    return address == span.address ? static_cast<int>(requests.size() % 65'536) : address;
  };
  std::set<int> dead;
  Status connecting;
  Status broken;  // the next read fails so
  std::vector<Request> requests;
  bool closes = false;  // each connection, once it has delivered some bytes
  int open = 0;         // connections
  int dials = 0;

 private:
  class End final : public Wire {
   public:
    explicit End(FakeLine& line) : line_(line) { ++line_.open; }
    ~End() override { --line_.open; }
    std::optional<Status> Connected() override { return line_.connecting; }
    Status Write(std::string_view bytes) override {
      line_.OnRequest(bytes);
      return Ok();
    }
    Result<std::string> Read() override {
      RETURN_IF_ERROR(std::exchange(line_.broken, Ok()));
      std::string bytes;
      auto& coming = line_.coming_;
      while (!coming.empty() && coming.begin()->first <= line_.clock_.Now())
        bytes += coming.extract(coming.begin()).mapped();
      if (line_.closes && !bytes.empty()) line_.broken = Fail(Code::kUnavailable, "closed");
      return bytes;
    }

   private:
    FakeLine& line_;
  };

  void OnRequest(std::string_view frame) {
    const std::string_view body = frame.substr(rtu_ ? 0 : 6, 6);
    EXPECT_TRUE(!rtu_ || frame == WithCrc(body));
    const Span span = {static_cast<unsigned char>(body[0]), static_cast<Table>(body[1]),
                       WordAt(body, 2), WordAt(body, 4)};
    std::string data;
    for (int address = span.address; std::ssize(data) < span.bytes(); ++address)
      AppendWord(data, word(span, address));
    data.resize(static_cast<std::size_t>(span.bytes()));
    requests.push_back({span, clock_.Now(), data});
    if (dead.contains(span.unit)) return;
    const Fault fault = refuse(span);
    const std::string answer =
        fault == Fault::kNone
            ? std::string{body[0], body[1], static_cast<char>(data.size())} + data
            : std::string{body[0], static_cast<char>(body[1] | 0x80), static_cast<char>(fault)};
    std::string header(frame.substr(0, 4));
    AppendWord(header, static_cast<int>(answer.size()));
    Sending sending = {span, rtu_ ? WithCrc(answer) : header + answer};
    meddle(sending);
    if (sending.bytes.empty()) return;
    // A unit answers in order.
    Instant& at = last_answer_at_[span.unit];
    at = std::max(at + 1ms, clock_.Now() + sending.delay);
    coming_.emplace(at, sending.bytes);
  }

  const Clock& clock_;
  const bool rtu_;
  std::multimap<Instant, std::string> coming_;
  std::map<int, Instant> last_answer_at_;
};

}  // namespace forebay::modbus
