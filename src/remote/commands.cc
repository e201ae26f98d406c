#include "remote/commands.h"

#include "base/messages.h"
#include "base/text.h"
#include "remote/allowed.h"
#include "remote/inbox.h"

namespace forebay::remote {
namespace {

constexpr Duration kLongestCommand = 1h;
constexpr std::size_t kLongestOrderText = 1000;

}  // namespace

Commands::Commands(ControlStore& store, CommandLine command_line)
    : store_(store), command_line_(std::move(command_line)) {
  const std::optional<Outcome> unfinished = store_.state()->command_under_way;
  if (!unfinished) return;
  present_ = *unfinished;
  Finish("interrupted", "The relay stopped meanwhile, so the command may have run in part.",
         present_.at_us / 1000);
}

void Commands::Begin(const Order& order, std::int64_t now_ms) {
  present_ = {.order_id = order.name.version,
              .address = order.address,
              .order_text = std::string(CutText(DescribeOrder(order), kLongestOrderText)),
              .at_us = now_ms * 1000};
  // It is marked as done before it starts, so that no kill can make it run twice.
  const Status marked = store_.Update([&](ControlState& state) {
    state.last_commands[order.address] = order.name.version;
    state.command_under_way = present_;
  });
  if (now_ms >= order.name.expires_at_ms)
    return Finish("expired", "It expired at " + FormatMillis(order.name.expires_at_ms), now_ms);
  const Result<AllowedCommand> allowed = Allow(order.words);
  if (!allowed.ok()) return Finish("refused", Message(allowed.status()), now_ms);
  Result<std::unique_ptr<Child>> child =
      marked.ok() ? Child::Start(command_line_(allowed->arguments), kMaxOutputBytes) : marked;
  if (!child.ok()) return Finish("failed", "It did not run: " + Message(child.status()), now_ms);
  child_ = *std::move(child);
  give_up_at_ = Now() + kLongestCommand;
}

void Commands::Step(std::int64_t now_ms) {
  if (child_ == nullptr) {
    if (waiting_.empty()) return;
    Begin(waiting_.front(), now_ms);
    waiting_.pop_front();
    return;
  }
  present_.exit_status = child_->Wait(200ms);
  if (!present_.exit_status && Now() < give_up_at_) return;
  present_.output_is_cut = child_->output_is_cut();
  std::string output = std::exchange(child_, nullptr)->output();
  if (!present_.exit_status)
    return Finish("interrupted", output + "\nIt was stopped after an hour.", now_ms);
  Finish(present_.exit_status == 0 ? "succeeded" : "failed", std::move(output), now_ms);
}

void Commands::Finish(std::string outcome, std::string output, std::int64_t now_ms) {
  WriteMessage(outcome == "succeeded" ? Level::kInfo : Level::kWarning, "remote control", "",
               fmt::format("command {} `{}`: {}", present_.order_id, Printable(present_.order_text),
                           outcome));
  present_.outcome = std::move(outcome);
  present_.output = std::move(output);
  present_.at_us = now_ms * 1000;
  // If it cannot be saved, it is still sent, unless the relay stops first.
  store_
      .Update([this](ControlState& state) {
        state.command_under_way.reset();
        state.Report(present_);
      })
      .IgnoreError();
}

}  // namespace forebay::remote
