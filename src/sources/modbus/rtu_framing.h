// Modbus RTU. An answer has a CRC, but names only its unit, function and size. Say that a read of
// two registers times out, and two others are asked for. Either request could be the one that the
// next answer is for, however long the line was silent in between.
//
// So the framing lists each unit's unanswered requests. A unit answers in order, so an answer
// settles the first listed request that it fits, and all before that one. A request is sent only
// when no listed one has an answer of the same size. Until then, probes of another size go first.
#pragma once

#include <deque>
#include <map>

#include "sources/modbus/framing.h"

namespace forebay::modbus {

// Without a limit, a unit that ignores every probe could never be read again.
constexpr Duration kLatestAnswer = 5min;

class RtuFraming final : public Framing {
 public:
  // An earlier process may have left each unit with one request, of any size, before `now`.
  explicit RtuFraming(Instant now) : began_(now) {}

  bool can_overlap() const override { return false; }
  std::optional<Span> ProbeBefore(const Span& span, Instant now) override;
  std::string Send(const Span& span, Instant now) override;
  Result<std::vector<Arrival>> Receive(std::string_view bytes) override;
  std::size_t stray_bytes() const override { return skipped_ + received_.size(); }
  // The lists stay, since a gateway may pass a late answer to the new connection.
  void OnNewConnection() override;

 private:
  struct Request {
    std::optional<Span> span;  // nothing if it is not known
    Instant sent_at;
  };
  struct Unit {
    std::deque<Request> unanswered;
    std::size_t failed_probes = 0;  // picks the next kind of probe
    bool probing = false;           // the latest request is a probe, and has brought no data
    bool exception_in_doubt = false;
    bool was_probed = false;  // the latest request is a probe
  };
  // Whether the line hears what it sends, as some RS-485 adapters do.
  enum class Echoes { kUnknown, kNo, kYes };

  Unit& UnitOf(int number);
  void ForgetBytes();
  void NoteWhetherEchoed(Arrival::Match match);
  bool IsAwaited(std::string_view head) const;
  Arrival::Match Settle(const Answer& answer);

  const Instant began_;
  std::map<int, Unit> units_;
  std::uint64_t requests_ = 0;
  std::uint64_t first_without_echo_ = UINT64_MAX;  // a request, as `requests_` counts them
  Echoes echoes_ = Echoes::kUnknown;               // on this connection
  std::string echo_;                               // the latest request, until it has come back
  bool echo_is_like_answer_ = false;
  std::string received_;
  std::size_t skipped_ = 0;
};

}  // namespace forebay::modbus
