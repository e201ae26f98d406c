#include "amqp/request_channel.h"

#include "base/text.h"

namespace forebay::amqp {

RequestChannel::RequestChannel(Connection& connection, std::string node, Duration timeout,
                               Explain explain)
    : connection_(connection),
      node_(std::move(node)),
      timeout_(timeout),
      explain_(std::move(explain)) {}

void RequestChannel::Attach() {
  const auto on_closed = [this](const Error& error) {
    if (!pending_.empty()) failure_ = explain_(error);
    sender_.reset();
    receiver_.reset();
  };
  sender_ = connection_.Open(
      {.role = LinkOptions::Role::kSender, .address = node_, .on_closed = on_closed});
  receiver_ = connection_.Open({.address = node_,
                                .on_message = [this](std::string_view m) { OnMessage(m); },
                                .on_closed = on_closed},
                               sender_.get());
}

void RequestChannel::Request(const Properties& properties, std::string_view body,
                             OnReply on_reply) {
  if (!sender_) Attach();
  const std::int64_t id = next_id_++;
  pending_[id] = {std::move(on_reply), Now(), Now() + timeout_,
                  connection_.messages_received() + connection_.UnusedCredit()};
  receiver_->Grant(1);
  sender_->Send(EncodeRequest(std::to_string(id), receiver_->name(), properties, body));
}

void RequestChannel::OnMessage(std::string_view message) {
  const Result<Reply> reply = DecodeReply(message);
  if (!reply.ok()) {
    failure_ = reply.status();
    return;
  }
  const auto request = pending_.extract(ParseNumber(reply->correlation_id).value_or(-1));
  if (request) request.mapped().on_reply(reply);
}

Result<Instant> RequestChannel::Check() {
  RETURN_IF_ERROR(failure_);
  while (!pending_.empty()) {
    Pending& oldest = pending_.begin()->second;
    if (connection_.messages_received() <= oldest.behind_messages)
      oldest.deadline = std::max(oldest.deadline, connection_.last_transfer_at() + timeout_);
    if (Now() < oldest.deadline) return oldest.deadline;
    pending_.extract(pending_.begin())
        .mapped()
        .on_reply(
            Fail(Code::kDeadlineExceeded, "no answer from {} in {} ms", node_, Millis(timeout_)));
  }
  return kNever;
}

}  // namespace forebay::amqp
