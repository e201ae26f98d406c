// What the adapters need in order to use open62541's C types. Only they include this.
#pragma once

#include <open62541/client.h>

#include <span>
#include <utility>

#include "sources/opcua/server.h"

namespace forebay::opcua {

template <typename Type>
inline constexpr int kTypeIndex = -1;
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names.
#define FOREBAY_UA_TYPE(Name, NAME) \
  template <>                       \
  inline constexpr int kTypeIndex<UA_##Name> = UA_TYPES_##NAME;
#define FOREBAY_UA_SERVICE(Name, NAME)          \
  FOREBAY_UA_TYPE(Name##Request, NAME##REQUEST) \
  FOREBAY_UA_TYPE(Name##Response, NAME##RESPONSE)
// NOLINTEND(bugprone-macro-parentheses)
FOREBAY_UA_SERVICE(Browse, BROWSE)
FOREBAY_UA_SERVICE(BrowseNext, BROWSENEXT)
FOREBAY_UA_SERVICE(Call, CALL)
FOREBAY_UA_SERVICE(CloseSession, CLOSESESSION)
FOREBAY_UA_SERVICE(CreateMonitoredItems, CREATEMONITOREDITEMS)
FOREBAY_UA_SERVICE(CreateSession, CREATESESSION)
FOREBAY_UA_SERVICE(CreateSubscription, CREATESUBSCRIPTION)
FOREBAY_UA_SERVICE(DeleteMonitoredItems, DELETEMONITOREDITEMS)
FOREBAY_UA_SERVICE(DeleteSubscriptions, DELETESUBSCRIPTIONS)
FOREBAY_UA_SERVICE(GetEndpoints, GETENDPOINTS)
FOREBAY_UA_SERVICE(HistoryRead, HISTORYREAD)
FOREBAY_UA_SERVICE(ModifyMonitoredItems, MODIFYMONITOREDITEMS)
FOREBAY_UA_SERVICE(ModifySubscription, MODIFYSUBSCRIPTION)
FOREBAY_UA_SERVICE(Publish, PUBLISH)
FOREBAY_UA_SERVICE(Read, READ)
FOREBAY_UA_SERVICE(Republish, REPUBLISH)
FOREBAY_UA_SERVICE(TransferSubscriptions, TRANSFERSUBSCRIPTIONS)
FOREBAY_UA_TYPE(DataChangeNotification, DATACHANGENOTIFICATION)
FOREBAY_UA_TYPE(HistoryData, HISTORYDATA)
FOREBAY_UA_TYPE(NodeId, NODEID)
FOREBAY_UA_TYPE(StatusChangeNotification, STATUSCHANGENOTIFICATION)
FOREBAY_UA_TYPE(StructureDefinition, STRUCTUREDEFINITION)
#undef FOREBAY_UA_SERVICE
#undef FOREBAY_UA_TYPE

template <typename Type>
const UA_DataType* LibraryType() {
  static_assert(kTypeIndex<Type> >= 0);
  return &UA_TYPES[kTypeIndex<Type>];
}

// A value whose members the library has allocated.
template <typename Type>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : value_(std::exchange(other.value_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Owned() { UA_clear(&value_, LibraryType<Type>()); }

  Type* get() { return &value_; }
  const Type* operator->() const { return &value_; }
  const Type& operator*() const { return value_; }

 private:
  Type value_{};
};

// Null if it holds something else.
template <typename Type>
const Type* ContentOf(const UA_ExtensionObject& object) {
  const bool holds = object.encoding >= UA_EXTENSIONOBJECT_DECODED &&
                     object.content.decoded.type == LibraryType<Type>();
  return holds ? static_cast<const Type*>(object.content.decoded.data) : nullptr;
}

// The items of a scalar or an array of that type. Empty for any other.
template <typename Type>
std::span<const Type> ItemsOf(const UA_Variant& variant, int type_index) {
  if (variant.type != &UA_TYPES[type_index]) return {};
  return {static_cast<const Type*>(variant.data),
          UA_Variant_isScalar(&variant) ? 1 : variant.arrayLength};
}

inline std::string_view View(const UA_String& text) {
  return text.length == 0 ? std::string_view()
                          : std::string_view(reinterpret_cast<const char*>(text.data), text.length);
}
// These two share the argument's memory. They are for requests, which the library only reads.
UA_String Borrow(std::string_view text);
UA_NodeId Borrow(const NodeId& node);

NodeId FromLibrary(const UA_NodeId& node);
Sample FromLibrary(const UA_DataValue& value);
Notification FromLibrary(const UA_NotificationMessage& message);
// A server may answer with any number at all, so this bounds it.
Duration SpanOfMillis(double millis);
UA_DateTime TicksOf(std::int64_t unix_us);

// The failure for a bad answer to `request`, with the code that Server describes.
Status Refusal(std::string_view request, StatusCode status);
// The status that a Refusal was made from; 0 for any other failure.
StatusCode StatusOf(const Status& failure);

}  // namespace forebay::opcua
