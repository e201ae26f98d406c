#include "amqp/connection.h"

#include <proton/codec.h>
#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <proton/sasl.h>

#include <algorithm>
#include <cstring>

#include "amqp/proton_bytes.h"
#include "base/buffer.h"
#include "base/crypto.h"
#include "base/text.h"

namespace forebay::amqp {

struct Link::State : std::enable_shared_from_this<State> {
  LinkOptions options;
  std::shared_ptr<pn_session_t> session;
  pn_link_t* link = nullptr;
  Buffer incoming;
  std::uint64_t sent = 0;
  bool live = true;  // callbacks are wanted
};

namespace {

constexpr std::uint32_t kMaxFrameBytes = 65536;
// Proton advertises half of this.
constexpr pn_millis_t kIdleTimeoutMs = 120'000;
constexpr std::uint64_t kSelectorDescriptor = 0x0000468C00000004;

constexpr std::size_t kHeaderBytes = 8;

std::size_t FindHeader(std::string_view bytes) {
  return std::min(bytes.find({"AMQP\3\1\0\0", kHeaderBytes}),
                  bytes.find({"AMQP\0\1\0\0", kHeaderBytes}));
}

Error ErrorOf(pn_condition_t* condition) {
  const char* name = pn_condition_get_name(condition);
  const char* description = pn_condition_get_description(condition);
  if (name == nullptr) return {};
  return {IsWord(name, ":.-") && std::strlen(name) <= 64 ? name : "unknown",
          description == nullptr ? "" : description};
}

// A session is freed once both ends have closed it; here, or when the peer's end arrives.
void CloseSession(pn_session_t* session) {
  // Proton gives up the channel at once, and fails the connection if the peer's begin then names
  // it. So until that has come, the session is only marked.
  if ((pn_session_state(session) & PN_REMOTE_UNINIT) != 0) {
    pn_session_set_context(session, session);
    return;
  }
  pn_session_close(session);
  if ((pn_session_state(session) & PN_REMOTE_CLOSED) != 0) pn_session_free(session);
}

std::shared_ptr<Link::State> StateOf(pn_link_t* link) {
  auto* state = static_cast<Link::State*>(link == nullptr ? nullptr : pn_link_get_context(link));
  return state != nullptr && state->live ? state->shared_from_this() : nullptr;
}

void NotifyClosed(pn_link_t* link, pn_condition_t* condition) {
  const auto state = StateOf(link);
  if (!state) return;
  state->live = false;
  if (state->options.on_closed) state->options.on_closed(ErrorOf(condition));
}

void OnSessionBegun(pn_session_t* session) {
  // If the peer has ended it too, that event is still to come, and frees it.
  if (pn_session_get_context(session) != nullptr) pn_session_close(session);
}

void OnSessionEnded(pn_session_t* session) {
  if ((pn_session_state(session) & PN_LOCAL_CLOSED) != 0) {
    pn_session_free(session);
    return;
  }
  for (pn_link_t* link = pn_link_head(pn_session_connection(session), 0); link != nullptr;
       link = pn_link_next(link, 0)) {
    if (pn_link_session(link) == session && StateOf(link)) {
      // Links that share a session have one owner, which closes them together. So it notifies only
      // one.
      NotifyClosed(link, pn_session_remote_condition(session));
      return;
    }
  }
}

void DescribeReceiver(pn_link_t* link, const LinkOptions& options) {
  if (!options.selector.empty()) {
    pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
    pn_data_t* filter = pn_terminus_filter(pn_link_source(link));
    pn_data_put_map(filter);
    pn_data_enter(filter);
    pn_data_put_symbol(filter, Bytes("apache.org:selector-filter:string"));
    pn_data_put_described(filter);
    pn_data_enter(filter);
    pn_data_put_ulong(filter, kSelectorDescriptor);
    pn_data_put_string(filter, Bytes(options.selector));
  }
  if (options.epoch) {
    pn_data_t* properties = pn_link_properties(link);
    pn_data_put_map(properties);
    pn_data_enter(properties);
    pn_data_put_symbol(properties, Bytes("com.microsoft:epoch"));
    pn_data_put_long(properties, *options.epoch);
  }
}

void TakeOutcome(const Link::State& link, pn_delivery_t* delivery) {
  const std::uint64_t outcome = pn_delivery_remote_state(delivery);
  if (outcome == 0 && !pn_delivery_settled(delivery)) return;
  if (pn_delivery_local_state(delivery) != 0) return;  // already taken
  std::optional<Error> refusal;
  if (outcome != PN_ACCEPTED)
    refusal = ErrorOf(pn_disposition_condition(pn_delivery_remote(delivery)));
  std::uint64_t number = 0;
  std::memcpy(&number, pn_delivery_tag(delivery).start, sizeof number);
  pn_delivery_update(delivery, outcome == 0 ? PN_RELEASED : outcome);
  pn_delivery_settle(delivery);
  if (link.options.on_outcome) link.options.on_outcome(number, refusal);
}

}  // namespace

Link::~Link() {
  state_->live = false;
  pn_link_set_context(state_->link, nullptr);
  pn_link_close(state_->link);
}

std::string Link::name() const { return pn_link_name(state_->link); }
void Link::Grant(std::int64_t messages) { pn_link_flow(state_->link, static_cast<int>(messages)); }
int Link::credit() const { return pn_link_credit(state_->link); }
std::uint64_t Link::max_message_size() const {
  return pn_link_remote_max_message_size(state_->link);
}

std::uint64_t Link::Send(std::string_view message) {
  const std::uint64_t tag = state_->sent++;
  pn_delivery(state_->link, pn_dtag(reinterpret_cast<const char*>(&tag), sizeof tag));
  pn_link_send(state_->link, message.data(), message.size());
  pn_link_advance(state_->link);
  return tag;
}

Connection::Connection(net::ByteStream& stream, const std::string& hostname, Explain explain)
    : stream_(stream),
      driver_(std::make_unique<pn_connection_driver_t>()),
      explain_(std::move(explain)) {
  FOREBAY_CHECK(pn_connection_driver_init(driver_.get(), nullptr, nullptr) == 0);
  pn_sasl_allowed_mechs(pn_sasl(driver_->transport), "ANONYMOUS");
  pn_transport_set_max_frame(driver_->transport, kMaxFrameBytes);
  pn_transport_set_idle_timeout(driver_->transport, kIdleTimeoutMs);
  pn_connection_set_container(driver_->connection, ("forebay-" + RandomUuid()).c_str());
  pn_connection_set_hostname(driver_->connection, hostname.c_str());
  pn_connection_open(driver_->connection);
}

Connection::~Connection() { pn_connection_driver_destroy(driver_.get()); }

std::unique_ptr<Link> Connection::Open(LinkOptions options, const Link* beside) {
  auto state = std::make_shared<Link::State>();
  if (beside != nullptr) {
    state->session = beside->state_->session;
  } else {
    state->session.reset(pn_session(driver_->connection), &CloseSession);
    pn_session_open(state->session.get());
  }
  const std::string name =
      fmt::format("{}-{}", pn_connection_get_container(driver_->connection), ++links_opened_);
  const bool sender = options.role == LinkOptions::Role::kSender;
  pn_link_t* link = (sender ? pn_sender : pn_receiver)(state->session.get(), name.c_str());
  pn_terminus_set_address(pn_link_source(link), (sender ? name : options.address).c_str());
  pn_terminus_set_address(pn_link_target(link), (sender ? options.address : name).c_str());
  if (!sender) DescribeReceiver(link, options);
  pn_link_set_context(link, state.get());
  pn_link_open(link);
  state->link = link;
  state->options = std::move(options);
  return std::make_unique<Link>(std::move(state));
}

void Connection::Receive(const std::shared_ptr<Link::State>& link) {
  Buffer& message = link->incoming;
  while (link->live) {
    pn_delivery_t* delivery = pn_link_current(link->link);
    if (delivery == nullptr) return;
    const std::size_t pending = pn_delivery_pending(delivery);
    if (pn_delivery_aborted(delivery) || message.size() + pending > kMaxMessageBytes) {
      failure_ = Fail(Code::kUnavailable, "the service aborted a message or sent one over {} MiB",
                      kMaxMessageBytes >> 20);
      link->live = false;  // nothing may be taken in past a message that was not
      return;
    }
    pn_link_recv(link->link, message.Reserve(pending), pending);
    message.Resize(message.size() + pending);
    saw_transfer_ = true;
    if (pn_delivery_partial(delivery)) {
      if (link->options.on_progress) link->options.on_progress();
      return;
    }
    ++messages_received_;
    pn_link_advance(link->link);
    if (!pn_delivery_settled(delivery)) pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
    link->options.on_message(message.view());
    message.Clear();
  }
}

void Connection::Handle(pn_event_t* event) {
  const auto link = StateOf(pn_event_link(event));
  switch (pn_event_type(event)) {
    case PN_DELIVERY:
      if (link && link->options.role == LinkOptions::Role::kReceiver) Receive(link);
      if (link && link->options.role == LinkOptions::Role::kSender) {
        TakeOutcome(*link, pn_event_delivery(event));
      }
      break;
    case PN_LINK_REMOTE_OPEN:
      if (link && link->options.on_attached) {
        // A refusal begins as an attach with no terminus; the detach that follows says why.
        const bool sender = link->options.role == LinkOptions::Role::kSender;
        pn_terminus_t* far = (sender ? pn_link_remote_target : pn_link_remote_source)(link->link);
        if (pn_terminus_get_address(far) != nullptr) link->options.on_attached();
      }
      break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
      NotifyClosed(pn_event_link(event), pn_link_remote_condition(pn_event_link(event)));
      break;
    case PN_SESSION_REMOTE_OPEN:
      OnSessionBegun(pn_event_session(event));
      break;
    case PN_SESSION_REMOTE_CLOSE:
      OnSessionEnded(pn_event_session(event));
      break;
    case PN_CONNECTION_REMOTE_CLOSE:
      failure_.Update(explain_(ErrorOf(pn_connection_remote_condition(driver_->connection))));
      break;
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_CLOSED:
      failure_.Update(Fail(Code::kUnavailable, "the AMQP connection failed ({})",
                           ErrorOf(pn_transport_condition(driver_->transport)).condition));
      break;
    default:
      break;
  }
}

std::int64_t Connection::UnusedCredit() const {
  std::int64_t credit = 0;
  for (pn_link_t* link = pn_link_head(driver_->connection, 0); link != nullptr;
       link = pn_link_next(link, 0)) {
    if (pn_link_is_receiver(link) && pn_link_state(link) != (PN_LOCAL_CLOSED | PN_REMOTE_CLOSED))
      credit += pn_link_credit(link);
  }
  return credit;
}

void Connection::Dispatch() {
  while (pn_event_t* event = pn_connection_driver_next_event(driver_.get())) Handle(event);
}

Status Connection::Pump(Instant deadline) {
  const std::int64_t tick_ms =
      pn_transport_tick(driver_->transport, Millis(Now().time_since_epoch()));
  if (tick_ms != 0) deadline = std::min(deadline, Instant(std::chrono::milliseconds(tick_ms)));
  Dispatch();
  while (true) {
    const pn_bytes_t output = pn_connection_driver_write_buffer(driver_.get());
    if (output.size == 0) break;
    std::string_view bytes(output.start, output.size);
    // Over a WebSocket, each of the two protocol headers must be a message of its own.
    if (const std::size_t at = headers_sent_ < 2 ? FindHeader(bytes) : bytes.size(); at == 0) {
      bytes = bytes.substr(0, kHeaderBytes);
      ++headers_sent_;
    } else {
      bytes = bytes.substr(0, at);
    }
    stream_.Write(bytes);
    pn_connection_driver_write_done(driver_.get(), bytes.size());
  }
  RETURN_IF_ERROR(failure_);

  ASSIGN_OR_RETURN(std::string_view input, stream_.Exchange(deadline));
  if (!input.empty()) last_heard_at_ = Now();
  while (!input.empty() && failure_.ok()) {
    const pn_rwbytes_t room = pn_connection_driver_read_buffer(driver_.get());
    if (room.size == 0) return Fail(Code::kUnavailable, "the AMQP connection has ended");
    const std::size_t taken = input.copy(room.start, room.size);
    input.remove_prefix(taken);
    pn_connection_driver_read_done(driver_.get(), taken);
    Dispatch();
  }
  if (std::exchange(saw_transfer_, false)) last_transfer_at_ = last_heard_at_;
  return failure_;
}

}  // namespace forebay::amqp
