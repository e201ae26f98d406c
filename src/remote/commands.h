// Runs a gateway's commands one after another, each at most once, and records their outcomes. For
// one thread.
#pragma once

#include <deque>

#include "remote/child.h"
#include "remote/order.h"
#include "remote/state.h"

namespace forebay::remote {

class Commands {
 public:
  static constexpr std::size_t kMaxOutputBytes = 256 << 10;

  // Turns a command's arguments into a whole command line.
  using CommandLine = std::function<std::vector<std::string>(std::vector<std::string> arguments)>;

  // It reports a command that an earlier relay has left unfinished, and does not run it again.
  Commands(ControlStore& store, CommandLine command_line);

  // `orders` are all that have not begun, as Inbox gives them.
  void SetWaiting(const std::vector<Order>& orders) {
    waiting_.assign(orders.begin(), orders.end());
  }
  bool is_running_one() const { return child_ != nullptr; }
  bool busy() const { return child_ != nullptr || !waiting_.empty(); }
  // Call it for as long as it is busy. It waits for a moment at most. `now_ms` is by the
  // workspace's clock.
  void Step(std::int64_t now_ms);

 private:
  void Begin(const Order& order, std::int64_t now_ms);
  void Finish(std::string outcome, std::string output, std::int64_t now_ms);

  ControlStore& store_;
  const CommandLine command_line_;
  std::deque<Order> waiting_;
  Outcome present_;
  std::unique_ptr<Child> child_;
  Instant give_up_at_;
};

}  // namespace forebay::remote
