#include "emulator/hub_protocol.h"

#include <absl/strings/numbers.h>
#include <proton/engine.h>

#include <algorithm>
#include <regex>

#include "base/status.h"
#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

constexpr std::size_t kMaxReadersPerPartition = 5;
constexpr std::size_t kMaxUnsentBytes = 256 << 10;
constexpr int kProducerCredit = 1000;

pn_connection_t* ConnectionOf(pn_link_t* link) {
  return pn_session_connection(pn_link_session(link));
}

std::string AddressOf(pn_terminus_t* terminus) {
  const char* address = pn_terminus_get_address(terminus);
  return address == nullptr ? "" : address;
}

// Leaves `map` at the value under a symbol key.
bool Seek(pn_data_t* map, std::string_view key) {
  pn_data_rewind(map);
  if (!pn_data_next(map) || !pn_data_enter(map)) return false;
  while (pn_data_next(map)) {
    const pn_bytes_t name = pn_data_get_symbol(map);
    if (pn_data_next(map) && std::string_view(name.start, name.size) == key) return true;
  }
  return false;
}

std::string SelectorOf(pn_link_t* link) {
  pn_data_t* filter = pn_terminus_filter(pn_link_remote_source(link));
  if (!Seek(filter, "apache.org:selector-filter:string"))
    return "amqp.annotation.x-opt-offset > '-1'";
  pn_data_enter(filter);
  pn_data_next(filter);
  pn_data_next(filter);
  const pn_bytes_t text = pn_data_get_string(filter);
  return text.size == 0 ? "" : std::string(text.start, text.size);
}

// The first sequence number to deliver. InvalidArgument for a bad filter, OutOfRange past the end.
Result<std::int64_t> StartOf(const std::string& selector, const Partition& partition) {
  static const std::regex form(
      R"(amqp\.annotation\.x-opt-(offset|sequence-number|enqueued-time) *(>=?) *'?(-?\d+|@latest)'?)");
  std::smatch match;
  if (selector.size() > 200 || !std::regex_match(selector, match, form)) {
    return Fail(Code::kInvalidArgument, "The filter is not valid.");
  }
  if (match[3] == "@latest") return partition.next_sequence;
  std::int64_t value = 0;
  if (!absl::SimpleAtoi(match[3].str(), &value)) return Fail(Code::kInvalidArgument, "Too large.");
  auto field = match[1] == "offset" ? &StoredEvent::offset : &StoredEvent::sequence;
  if (match[1] == "enqueued-time") {
    field = &StoredEvent::enqueued_ms;
  } else if (value > partition.last.*field ||
             (field == &StoredEvent::sequence && partition.last.sequence < 0)) {
    return Fail(Code::kOutOfRange, "The supplied value '{}' is invalid. The last one is '{}'",
                value, partition.last.*field);
  }
  const auto first = match[2] == ">" ? std::ranges::upper_bound(partition.events, value, {}, field)
                                     : std::ranges::lower_bound(partition.events, value, {}, field);
  return first == partition.events.end() ? partition.last.sequence + 1 : first->sequence;
}

}  // namespace

void HubProtocol::Handle(pn_event_t* event) {
  space_.mutex.AssumeHeld();
  pn_link_t* link = pn_event_link(event);
  switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN:
      if (const char* host = pn_connection_remote_hostname(pn_event_connection(event)))
        ++space_.counters[fmt::format("opened as {}", host)];
      pn_connection_set_container(pn_event_connection(event), "forebay-emulator");
      pn_connection_open(pn_event_connection(event));
      break;
    case PN_CONNECTION_REMOTE_CLOSE:
      pn_connection_close(pn_event_connection(event));
      break;
    case PN_SESSION_REMOTE_OPEN:
      pn_session_open(pn_event_session(event));
      break;
    case PN_SESSION_REMOTE_CLOSE:
      std::erase_if(links_, [event](const auto& entry) {
        return pn_link_session(entry.first) == pn_event_session(event);
      });
      pn_session_close(pn_event_session(event));
      break;
    case PN_LINK_REMOTE_OPEN:
      OnAttach(link);
      break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
      links_.erase(link);
      pn_link_close(link);
      break;
    case PN_DELIVERY:
      if (pn_link_is_sender(link)) {
        if (pn_delivery_updated(pn_event_delivery(event)))
          pn_delivery_settle(pn_event_delivery(event));
      } else if (links_.contains(link)) {
        OnTransfer(link, links_[link]);
      }
      break;
    default:
      break;
  }
}

void HubProtocol::Forget(pn_connection_t* connection) {
  claims_.erase(connection);
  std::erase_if(links_, [=](const auto& entry) { return ConnectionOf(entry.first) == connection; });
}

void HubProtocol::End(pn_link_t* link, const Refusal& refusal) {
  pn_condition_set_name(pn_link_condition(link), refusal.condition.c_str());
  pn_condition_set_description(pn_link_condition(link), Tracked(refusal.description).c_str());
  pn_link_close(link);
  links_.erase(link);
}

void HubProtocol::OnAttach(pn_link_t* link) {
  const bool outward = pn_link_is_sender(link);
  Attachment attachment{.path = EntityPath(AddressOf(
                            (outward ? pn_link_remote_source : pn_link_remote_target)(link)))};
  if (const auto refusal = Admit(link, attachment)) {
    pn_terminus_set_type(pn_link_source(link), PN_UNSPECIFIED);
    pn_terminus_set_type(pn_link_target(link), PN_UNSPECIFIED);
    pn_link_open(link);
    End(link, *refusal);
    return;
  }
  pn_terminus_copy(pn_link_source(link), pn_link_remote_source(link));
  pn_terminus_copy(pn_link_target(link), pn_link_remote_target(link));
  pn_link_set_snd_settle_mode(link, pn_link_remote_snd_settle_mode(link));
  pn_link_set_max_message_size(link, space_.faults.max_message_bytes);
  pn_link_open(link);
  if (!outward) pn_link_flow(link, kProducerCredit);
  if (attachment.role == Role::kReader && space_.faults.close_at_attach) {
    pn_condition_set_name(pn_connection_condition(ConnectionOf(link)), "amqp:connection:forced");
    pn_connection_close(ConnectionOf(link));
    return;
  }
  links_[link] = std::move(attachment);
}

bool HubProtocol::Allowed(pn_link_t* link, const Attachment& attachment) {
  return std::ranges::any_of(claims_[ConnectionOf(link)], [&](const auto& entry) {
    const Claim& claim = entry.second;
    return (claim.path.empty() || (attachment.path + "/").starts_with(claim.path + "/")) &&
           claim.expires_ms > WallMillis() &&
           (attachment.role == Role::kReader ? claim.policy.listen : claim.policy.send);
  });
}

std::optional<HubProtocol::Refusal> HubProtocol::Admit(pn_link_t* link, Attachment& attachment) {
  const bool outward = pn_link_is_sender(link);
  if (attachment.path == "$cbs" || attachment.path == "$management") {
    attachment.role = outward ? Role::kReplies : Role::kRequests;
    const bool second = std::ranges::any_of(links_, [&](const auto& other) {
      return ConnectionOf(other.first) == ConnectionOf(link) && other.second.path == "$cbs" &&
             other.second.role == attachment.role;
    });
    if (attachment.path == "$cbs" && second)
      return Refusal{"amqp:not-allowed", "A second $cbs link."};
    return std::nullopt;
  }

  attachment.role = outward ? Role::kReader : Role::kProducer;
  const std::vector<std::string> parts = Parts(attachment.path, '/');
  const bool well_formed =
      outward ? parts.size() == 5 && parts[1] == "consumergroups" && parts[3] == "partitions"
              : parts.size() == 1 || (parts.size() == 3 && parts[1] == "partitions");
  if (!well_formed || !space_.hubs.contains(parts[0])) {
    return Refusal{"amqp:not-found", NotFoundText(attachment.path)};
  }
  if (!Allowed(link, attachment))
    return Refusal{"amqp:unauthorized-access", "A claim is required."};
  const Hub& hub = space_.hubs[parts[0]];
  attachment.hub = parts[0];
  attachment.hub_created_at_ms = hub.created_at_ms;
  attachment.faults_at_attach = space_.faults;
  if (parts.size() > 1 && (!absl::SimpleAtoi(parts.back(), &attachment.partition.emplace()) ||
                           *attachment.partition >= hub.partitions.size())) {
    return Refusal{"com.microsoft:argument-out-of-range", "The specified partition is invalid."};
  }
  return outward ? AdmitReader(link, attachment) : std::nullopt;
}

std::optional<HubProtocol::Refusal> HubProtocol::AdmitReader(pn_link_t* link,
                                                             Attachment& attachment) {
  const Result<std::int64_t> start = StartOf(
      SelectorOf(link), space_.hubs[attachment.hub].partitions[attachment.partition.value_or(0)]);
  if (!start.ok()) {
    const bool past_end = start.status().code() == Code::kOutOfRange;
    return Refusal{past_end ? "com.microsoft:argument-error" : "amqp:not-allowed",
                   Message(start.status())};
  }
  attachment.next_sequence = *start - space_.faults.deliver_earlier;
  pn_data_t* properties = pn_link_remote_properties(link);
  if (properties != nullptr && Seek(properties, "com.microsoft:epoch")) {
    attachment.epoch = pn_data_get_long(properties);
  }

  Refusal stolen{"amqp:link:stolen", "A receiver with a higher epoch exists."};
  std::vector<pn_link_t*> rivals;
  for (const auto& [other, rival] : links_) {
    if (rival.role != Role::kReader || rival.path != attachment.path) continue;
    if (rival.epoch > attachment.epoch) return stolen;
    rivals.push_back(other);
  }
  if (!attachment.epoch && rivals.size() >= kMaxReadersPerPartition) {
    return Refusal{"amqp:resource-limit-exceeded", "Exceeded the maximum number of receivers."};
  }
  if (attachment.epoch) {
    for (pn_link_t* rival : rivals) End(rival, stolen);
  }
  ++space_.counters[attachment.epoch ? "epoch_attaches" : "attaches"];
  return std::nullopt;
}

void HubProtocol::OnTransfer(pn_link_t* link, Attachment& attachment) {
  while (pn_delivery_t* delivery = pn_link_current(link)) {
    const std::size_t had = attachment.incoming.size();
    const std::size_t pending = pn_delivery_pending(delivery);
    attachment.incoming.resize(had + pending);
    pn_link_recv(link, attachment.incoming.data() + had, pending);
    if (pn_delivery_partial(delivery)) return;
    pn_link_advance(link);
    Take(link, attachment, delivery);
    pn_delivery_settle(delivery);
    attachment.incoming.clear();
    pn_link_flow(link, 1);
  }
}

void HubProtocol::Take(pn_link_t* link, const Attachment& attachment, pn_delivery_t* delivery) {
  const std::string& message = attachment.incoming;
  if (attachment.role == Role::kRequests) {
    const Answer answer = attachment.path == "$cbs"
                              ? AnswerCbs(space_, claims_[ConnectionOf(link)], message)
                              : AnswerManagement(space_, message);
    for (const auto& [other, replies] : links_) {
      if (replies.role == Role::kReplies && ConnectionOf(other) == ConnectionOf(link) &&
          (answer.reply_to == AddressOf(pn_link_target(other)) ||
           answer.reply_to == pn_link_name(other))) {
        Transmit(other, answer.message);
      }
    }
  } else if (const auto reason = ReasonToReject(link, attachment)) {
    pn_condition_t* condition = pn_disposition_condition(pn_delivery_local(delivery));
    pn_condition_set_name(condition, reason->condition.c_str());
    pn_condition_set_description(condition, Tracked(reason->description).c_str());
    pn_delivery_update(delivery, PN_REJECTED);
    return;
  } else {
    const Transfer transfer = Unpack(message);
    Hub& hub = space_.hubs[attachment.hub];
    Partition& partition = attachment.partition ? hub.partitions[*attachment.partition]
                                                : hub.Route(transfer.partition_key);
    for (const std::string_view event : transfer.messages)
      partition.Append(event, transfer.partition_key);
  }
  pn_delivery_update(delivery, PN_ACCEPTED);
}

void HubProtocol::Transmit(pn_link_t* link, const std::string& message) {
  const std::uint64_t tag = next_tag_++;
  pn_delivery_t* delivery =
      pn_delivery(link, pn_dtag(reinterpret_cast<const char*>(&tag), sizeof tag));
  pn_link_send(link, message.data(), message.size());
  pn_link_advance(link);
  if (pn_link_snd_settle_mode(link) == PN_SND_SETTLED) pn_delivery_settle(delivery);
}

std::optional<HubProtocol::Refusal> HubProtocol::ReasonToEnd(pn_link_t* link,
                                                             const Attachment& attachment) {
  if (space_.hubs[attachment.hub].created_at_ms != attachment.hub_created_at_ms ||
      space_.faults.detach_links != attachment.faults_at_attach.detach_links) {
    return Refusal{"amqp:link:detach-forced", "The link was force detached."};
  }
  if (Allowed(link, attachment)) return std::nullopt;
  ++space_.counters["expired_links"];
  return Refusal{"amqp:unauthorized-access", "The token has expired."};
}

std::optional<HubProtocol::Refusal> HubProtocol::ReasonToReject(pn_link_t* link,
                                                                const Attachment& producer) {
  if (std::ssize(producer.incoming) > space_.faults.max_message_bytes)
    return Refusal{"amqp:link:message-size-exceeded", "The message is too large."};
  if (space_.faults.busy_sends == 0) return ReasonToEnd(link, producer);
  --space_.faults.busy_sends;
  return Refusal{
      "com.microsoft:server-busy",
      "The entity is being throttled. Error code : 50002. Please wait 4 seconds and try again."};
}

bool HubProtocol::Deliver(pn_link_t* link, Attachment& reader) {
  if (space_.faults.mute_links != reader.faults_at_attach.mute_links) return false;
  const auto& events = space_.hubs[reader.hub].partitions[reader.partition.value_or(0)].events;
  auto next = std::ranges::lower_bound(events, reader.next_sequence, {}, &StoredEvent::sequence);
  for (; next != events.end() && pn_link_credit(link) > 0; ++next) {
    if (pn_session_outgoing_bytes(pn_link_session(link)) > kMaxUnsentBytes) return true;
    Transmit(link, next->message);
    reader.next_sequence = next->sequence + 1;
  }
  if (pn_link_get_drain(link)) pn_link_drained(link);
  return false;
}

bool HubProtocol::Serve() {
  space_.mutex.AssumeHeld();
  bool more = false;
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [link, attachment] = *next++;
    if (attachment.role != Role::kReader && attachment.role != Role::kProducer) continue;
    if (const auto reason = ReasonToEnd(link, attachment)) {
      End(link, *reason);
    } else if (attachment.role == Role::kReader) {
      more = Deliver(link, attachment) || more;
    }
  }
  return more;
}

}  // namespace forebay::emulator
