// Asio's loop, for a thread that steps a state machine and sleeps between the steps. Only source
// files include it.
#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <memory>
#include <thread>

#include "base/clock.h"

namespace forebay::net {

class EventLoop {
 public:
  // A look-up cannot be cancelled, and the loop's destructor waits for it. A stop must not.
  struct Closer {
    // NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory or threads.
    void operator()(EventLoop* loop) const noexcept {
      std::unique_ptr<EventLoop> owned(loop);
      owned->io.poll();
      if (owned->look_ups > 0) std::thread([abandoned = std::move(owned)] {}).detach();
    }
  };
  using Handle = std::unique_ptr<EventLoop, Closer>;

  // Throws boost::system::system_error if the process is out of descriptors.
  static Handle Open() {
    Handle loop(new EventLoop);
    // Asio opens its own descriptors with the first socket.
    const boost::asio::ip::tcp::socket first(loop->io);
    return loop;
  }

  // Runs handlers until one of them has set `news` since the last Wait, or until `deadline`.
  void Wait(Instant deadline) {
    while (!news && Now() < deadline) io.run_one_until(deadline);
    // If this thread was held up, an answer that has come must be seen before its deadline is.
    io.poll();
    news = false;
  }

  // Ends the present or the next Wait. Only this method is for any thread.
  void Wake() {
    if (wake_posted_.exchange(true)) return;
    boost::asio::post(io, [this] {
      wake_posted_ = false;
      news = true;
    });
  }

  int look_ups = 0;  // under way
  bool news = false;
  boost::asio::io_context io{1};

 private:
  std::atomic<bool> wake_posted_ = false;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> never_idle_{
      io.get_executor()};
};

}  // namespace forebay::net
