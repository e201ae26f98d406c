// Takes the requests of every source on one serial port or gateway, and gives each its turn on the
// wire. A unit that has missed an answer goes last, and holds the others up only briefly. One that
// has missed two is dead: its requests fail at once, except for a try now and then. A state machine
// for one thread.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/backoff.h"
#include "sources/modbus/framing.h"
#include "sources/modbus/wire.h"

namespace forebay::modbus {

struct Pacing {
  Duration timeout = 2s;
  Duration after_connecting{};
  Duration between_requests{};
  bool overlap = true;  // where the framing allows it
};

struct Reply {
  std::size_t ticket = 0;
  Fault fault = Fault::kNone;
  std::string data;  // of the size that was asked for, unless there is a fault
  Instant at;
};

// One user of a bus.
struct Client {
  Pacing pacing;
  std::vector<Reply> replies;  // the bus adds to them, and the user takes them
};

// What a bus has learnt that is still true after a reload has closed the line and opened it again.
struct LineMemory {
  std::unique_ptr<Framing> framing;
  std::set<int> silent_units;  // that missed their last answer
};

class Bus {
 public:
  // `character` is how long one byte takes on a serial line; zero on any other link.
  Bus(const Clock& clock, Dialer& dialer, LineMemory& memory, Duration character,
      std::uint64_t seed);

  // The client gets exactly one reply with this ticket, unless it leaves first.
  void Ask(Client& client, std::size_t ticket, const Span& span);
  // Call it before the client is destroyed.
  void Leave(const Client& client);
  // Call it after Ask, when the wire has news, and by the instant returned.
  Instant Step();

  // Why requests get Fault::kNoConnection.
  const Status& link_failure() const { return link_failure_; }

 private:
  struct Job {
    Client* client = nullptr;
    std::size_t ticket = 0;
    Span span;
    Instant asked_at;
    std::uint64_t turn = 0;
    int sends = 0;  // with probes
    bool was_cut_off = false;
  };
  // A request on the wire. It is for the unit's first job.
  struct Exchange {
    std::uint64_t number = 0;  // in the order of sending
    bool wanted = true;        // false for a probe, and once the job's client has left
    Instant sent_at;
    Instant yields_at;  // from then on, another unit need not wait for it
    Instant deadline;
    std::size_t answer_bytes = 0;
  };
  struct Unit {
    int number = 0;
    Backoff backoff;
    std::deque<Job> jobs;
    bool awaited = false;  // `latest` is still open
    Exchange latest;       // the last that it had, or has
    Duration usual{};      // how long its slower answers take
    std::size_t misses = 0;
    Fault fault = Fault::kNone;  // of the last miss
    Instant dead_until;
  };

  Instant Connect();
  void Receive();
  void OnArrival(Arrival arrival);
  void RestartClocksBehind(const Exchange& answered);
  Instant Expire();
  Instant HangUpIfIdle();
  Instant SendNext();
  Unit* NextUnit();
  void Send(Unit& unit);
  void Miss(Unit& unit, Fault fault);
  void HangUp(const Status& cause);
  void FailToConnect(const Status& cause);
  void Finish(Unit& unit, Fault fault, std::string data = "");

  const Clock& clock_;
  Dialer& dialer_;
  Framing& framing_;
  std::set<int>& silent_units_;
  const Duration character_;
  const std::uint64_t seed_;

  std::map<int, Unit> units_;
  std::uint64_t turns_ = 0;

  std::unique_ptr<Wire> wire_;
  Instant dialed_at_;
  std::optional<Instant> connected_at_;
  Instant last_byte_at_;
  Instant unanswered_since_ = kNever;
  Instant waiting_for_silence_since_ = kNever;
  bool sent_ = false;   // a request, on this connection
  bool heard_ = false;  // an answer, on this connection
  Backoff redial_;
  Instant redial_at_;
  Status link_failure_;
};

}  // namespace forebay::modbus
