#include "app/control_thread.h"

#include "remote/pushes.h"

namespace forebay::app {
namespace {

const Part kControlPart = {Part::Stage::kZerobus, "", "remote control", Part::Kind::kHeartbeats};
// After a power cut, a whole region's gateways start at once.
constexpr Duration kLongestWaitForFirstLook = 30s;

// Anyone who can write to the volume can make a look expensive. Looks may use only this part of a
// data budget, besides the orders that they find.
constexpr int kSharesOfLooks = 4;

}  // namespace

ControlThread::ControlThread(const relay::Context& context, const config::Gateway& gateway,
                             const std::filesystem::path& config_file, remote::ControlStore& store,
                             relay::Uplink& uplink, std::function<void()> on_commands_done)
    : health_(context.health),
      budget_(uplink.budget()),
      interval_(gateway.control_poll_interval),
      store_(store),
      on_commands_done_(std::move(on_commands_done)),
      workspace_(gateway.target, ""),
      volume_([this](net::HttpRequest request) {
        return workspace_.Send(std::move(request), stop_.get_token());
      }),
      inbox_(gateway, store),
      commands_(store,
                [config_file](std::vector<std::string> arguments) {
                  arguments.insert(arguments.begin(), remote::PathOfThisProgram());
                  arguments.push_back("--config=" + config_file.string());
                  return arguments;
                }),
      attempts_(uplink),
      backoff_(10s, interval_, context.seed),
      random_(context.seed),
      look_at_(Now() + Between(0s, std::min(interval_, kLongestWaitForFirstLook))) {
  worker_.emplace("control", wake_, [this] { return Step(); });
}

ControlThread::~ControlThread() {
  stop_.request_stop();
  worker_.reset();
  health_.Forget(kControlPart);
}

Duration ControlThread::Between(Duration least, Duration most) {
  return Duration(std::uniform_int_distribution(least.count(), most.count())(random_));
}

Instant ControlThread::Step() {
  if (Now() >= look_at_) {
    const std::int64_t before = volume_.bytes_read() - inbox_.bytes_of_orders();
    const Instant next = Look();
    look_at_ = std::max(next, PaidForAt(volume_.bytes_read() - inbox_.bytes_of_orders() - before));
  }
  if (!commands_.busy()) return look_at_;
  // A retry of dead letters is meant for the mapping that was pushed before it.
  if (!commands_.is_running_one() && !remote::PushIsSettled(*store_.state())) return Now() + 100ms;
  commands_.Step(volume_.now_ms());
  if (!commands_.busy()) on_commands_done_();
  return Now();
}

Instant ControlThread::PaidForAt(std::int64_t bytes) const {
  const std::int64_t a_day = budget_.share_of_a_day() / kSharesOfLooks;
  const double days = a_day == 0 ? 0 : static_cast<double>(bytes) / static_cast<double>(a_day);
  return Now() + std::chrono::duration_cast<Duration>(24h * std::min(days, 31.0));
}

Instant ControlThread::Look() {
  const Instant next = Now() + Between(interval_ * 3 / 4, interval_ * 5 / 4);
  if (const Status allowed = attempts_.AllowsUpkeepOrDailyAttempt(); !allowed.ok()) {
    health_.Trouble(kControlPart, allowed);
    return next;
  }
  attempts_.Begin();
  const Result<remote::Inbox::News> news = inbox_.Look(volume_);
  workspace_.Disconnect();
  if (stop_.stop_requested()) return kNever;
  if (!news.ok()) {
    health_.Trouble(kControlPart, attempts_.OnFailed(news.status()));
    return std::max(attempts_.next_at(), Now() + backoff_.Next());
  }
  backoff_.Reset();
  news->doubt.ok() ? health_.Fine(kControlPart) : health_.Trouble(kControlPart, news->doubt);
  commands_.SetWaiting(news->commands);
  return next;
}

}  // namespace forebay::app
