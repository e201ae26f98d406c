#include "sources/opcua/library.h"

#include <absl/strings/cord.h>

#include <cmath>
#include <cstring>

#include "base/text.h"

namespace forebay::opcua {
namespace {

constexpr const char* kStatusPayload = "opcua-status";

Code CodeOf(StatusCode status) {
  switch (status) {
    case UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID:
    case UA_STATUSCODE_BADNOSUBSCRIPTION:
      return Code::kNotFound;
    case UA_STATUSCODE_BADTOOMANYPUBLISHREQUESTS:
    case UA_STATUSCODE_BADTOOMANYSESSIONS:
    case UA_STATUSCODE_BADTOOMANYSUBSCRIPTIONS:
      return Code::kResourceExhausted;
    case UA_STATUSCODE_BADTIMEOUT:
      return Code::kDeadlineExceeded;
    case UA_STATUSCODE_BADCOMMUNICATIONERROR:
    case UA_STATUSCODE_BADCONNECTIONCLOSED:
    case UA_STATUSCODE_BADCONNECTIONREJECTED:
    case UA_STATUSCODE_BADDISCONNECT:
    case UA_STATUSCODE_BADNOTCONNECTED:
    case UA_STATUSCODE_BADSECURECHANNELCLOSED:
    case UA_STATUSCODE_BADSECURECHANNELIDINVALID:
    case UA_STATUSCODE_BADSERVERHALTED:
    case UA_STATUSCODE_BADSERVERNOTCONNECTED:
    case UA_STATUSCODE_BADSESSIONCLOSED:
    case UA_STATUSCODE_BADSESSIONIDINVALID:
    case UA_STATUSCODE_BADSESSIONNOTACTIVATED:
    case UA_STATUSCODE_BADSHUTDOWN:
    case UA_STATUSCODE_BADTCPSERVERTOOBUSY:
    case UA_STATUSCODE_BADTCPNOTENOUGHRESOURCES:
      return Code::kUnavailable;
    default:
      return Code::kFailedPrecondition;
  }
}

}  // namespace

std::string StatusName(StatusCode status) {
  if (status == 0) return "Good";
  const StatusCode flags = status & 0xFFFF;
  const std::string_view name = UA_StatusCode_name(status - flags);
  if (name.find(' ') != std::string_view::npos) return fmt::format("0x{:08X}", status);
  return flags == 0 ? std::string(name) : fmt::format("{}+0x{:04X}", name, flags);
}

Status Refusal(std::string_view request, StatusCode status) {
  Status failure = Fail(CodeOf(status), "{}: {}", request, StatusName(status));
  // GCC built the library, and clang gives its constructor for a std::string another name.
  failure.SetPayload(kStatusPayload, absl::Cord(absl::string_view(std::to_string(status))));
  return failure;
}

StatusCode StatusOf(const Status& failure) {
  const auto payload = failure.GetPayload(kStatusPayload);
  return payload ? ParseNumber<StatusCode>(std::string(*payload)).value_or(0) : 0;
}

UA_String Borrow(std::string_view text) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): C has no string that is only read.
  return {text.size(),
          text.empty() ? nullptr : reinterpret_cast<UA_Byte*>(const_cast<char*>(text.data()))};
}

UA_NodeId Borrow(const NodeId& node) {
  UA_NodeId borrowed = UA_NODEID_NUMERIC(node.space, node.number);
  if (node.kind == 'g') {
    borrowed.identifierType = UA_NODEIDTYPE_GUID;
    std::memcpy(&borrowed.identifier.guid, node.bytes.data(),
                std::min(node.bytes.size(), sizeof(UA_Guid)));
  } else if (node.kind != 'i') {
    borrowed.identifierType = node.kind == 's' ? UA_NODEIDTYPE_STRING : UA_NODEIDTYPE_BYTESTRING;
    borrowed.identifier.string = Borrow(node.bytes);
  }
  return borrowed;
}

NodeId FromLibrary(const UA_NodeId& node) {
  const std::uint16_t space = node.namespaceIndex;
  if (node.identifierType == UA_NODEIDTYPE_NUMERIC) return {space, 'i', node.identifier.numeric};
  if (node.identifierType == UA_NODEIDTYPE_GUID)
    return {space, 'g', 0, {reinterpret_cast<const char*>(&node.identifier.guid), sizeof(UA_Guid)}};
  return {space, node.identifierType == UA_NODEIDTYPE_STRING ? 's' : 'b', 0,
          std::string(View(node.identifier.string))};
}

Sample FromLibrary(const UA_DataValue& value) {
  Sample sample{.status = value.hasStatus ? value.status : 0};
  if (value.hasSourceTimestamp) sample.source_us = TimeOfTicks(value.sourceTimestamp);
  if (value.hasServerTimestamp) sample.server_us = TimeOfTicks(value.serverTimestamp);
  if (!value.hasValue || value.value.type == nullptr) return sample;
  const UA_DataType* variant = &UA_TYPES[UA_TYPES_VARIANT];
  sample.variant.resize(UA_calcSizeBinary(&value.value, variant));
  UA_ByteString into = Borrow(sample.variant);
  if (into.length == 0 || UA_encodeBinary(&value.value, variant, &into) != UA_STATUSCODE_GOOD) {
    sample.variant.clear();
    sample.status = UA_STATUSCODE_BADDECODINGERROR;
  }
  return sample;
}

Notification FromLibrary(const UA_NotificationMessage& message) {
  using News = Notification::News;
  Notification converted{.number = message.sequenceNumber,
                         .published_us = TimeOfTicks(message.publishTime).value_or(0)};
  for (const auto& data : std::span(message.notificationData, message.notificationDataSize)) {
    if (converted.news == News::kKeepAlive) converted.news = News::kChanges;
    if (const auto* changed = ContentOf<UA_StatusChangeNotification>(data))
      converted.news = IsBad(changed->status) ? News::kExpired : News::kTakenAway;
    const auto* changes = ContentOf<UA_DataChangeNotification>(data);
    if (changes == nullptr) continue;
    converted.changes.reserve(changes->monitoredItemsSize);
    for (const auto& item : std::span(changes->monitoredItems, changes->monitoredItemsSize))
      converted.changes.push_back({item.clientHandle, FromLibrary(item.value)});
  }
  return converted;
}

Duration SpanOfMillis(double millis) {
  constexpr double kWeekMs = 604'800'000;
  return std::chrono::microseconds(
      std::llround(1000 * (millis > 0 ? std::min(millis, kWeekMs) : 0)));
}

UA_DateTime TicksOf(std::int64_t unix_us) {
  return UA_DATETIME_UNIX_EPOCH + unix_us * UA_DATETIME_USEC;
}

}  // namespace forebay::opcua
