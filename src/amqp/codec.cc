#include "amqp/codec.h"

#include <proton/codec.h>
#include <proton/message.h>

#include <memory>
#include <optional>

#include "amqp/message.h"
#include "amqp/proton_bytes.h"

namespace forebay::amqp {
namespace {

using OwnedMessage = std::unique_ptr<pn_message_t, decltype(&pn_message_free)>;

OwnedMessage NewMessage() { return {pn_message(), &pn_message_free}; }

std::string Encode(pn_message_t* message, std::size_t content_size) {
  std::string encoded(content_size + 1024, '\0');
  std::size_t size = encoded.size();
  FOREBAY_CHECK(pn_message_encode(message, encoded.data(), &size) == 0);
  encoded.resize(size);
  return encoded;
}

std::string Text(pn_data_t* data) {
  const pn_bytes_t bytes = pn_data_get_bytes(data);
  return bytes.size == 0 ? "" : std::string(bytes.start, bytes.size);
}

std::optional<Field> ReadField(pn_data_t* data) {
  switch (pn_data_type(data)) {
    case PN_BOOL:
      return pn_data_get_bool(data);
    case PN_INT:
      return std::int64_t{pn_data_get_int(data)};
    case PN_UINT:
      return std::int64_t{pn_data_get_uint(data)};
    case PN_LONG:
      return pn_data_get_long(data);
    case PN_TIMESTAMP:
      return pn_data_get_timestamp(data);
    case PN_STRING:
    case PN_SYMBOL:
      return Text(data);
    case PN_ARRAY:
    case PN_LIST: {
      std::vector<std::string> items;
      pn_data_enter(data);
      while (pn_data_next(data)) items.push_back(Text(data));
      pn_data_exit(data);
      return items;
    }
    default:
      return std::nullopt;
  }
}

Fields ReadMap(pn_data_t* data) {
  Fields fields;
  pn_data_rewind(data);
  if (!pn_data_next(data) || pn_data_type(data) != PN_MAP) return fields;
  pn_data_enter(data);
  while (pn_data_next(data)) {
    const std::string name = Text(data);
    if (!pn_data_next(data)) break;
    if (auto field = ReadField(data)) fields[name] = *std::move(field);
  }
  return fields;
}

}  // namespace

std::string EncodeRequest(const std::string& id, const std::string& reply_to,
                          const Properties& properties, std::string_view body) {
  const OwnedMessage message = NewMessage();
  pn_message_set_id(message.get(), {.type = PN_STRING, .u = {.as_bytes = Bytes(id)}});
  pn_message_set_reply_to(message.get(), reply_to.c_str());
  pn_data_t* map = pn_message_properties(message.get());
  pn_data_put_map(map);
  pn_data_enter(map);
  std::size_t size = id.size() + reply_to.size() + body.size();
  for (const auto& [name, value] : properties) {
    pn_data_put_string(map, Bytes(name));
    pn_data_put_string(map, Bytes(value));
    size += name.size() + value.size();
  }
  pn_data_exit(map);
  pn_data_put_string(pn_message_body(message.get()), Bytes(body));
  return Encode(message.get(), size);
}

Result<Reply> DecodeReply(std::string_view message) {
  const OwnedMessage decoded = NewMessage();
  if (message.empty() || pn_message_decode(decoded.get(), message.data(), message.size()) != 0) {
    return Fail(Code::kUnavailable, "the service sent a malformed reply");
  }
  Reply reply{.properties = ReadMap(pn_message_properties(decoded.get())),
              .body = ReadMap(pn_message_body(decoded.get()))};
  if (const pn_msgid_t id = pn_message_get_correlation_id(decoded.get()); id.type == PN_STRING) {
    reply.correlation_id.assign(id.u.as_bytes.start, id.u.as_bytes.size);
  }
  return reply;
}

std::string EncodeEvent(std::string_view body, std::string_view partition_key) {
  const OwnedMessage message = NewMessage();
  if (!partition_key.empty()) {
    pn_data_t* map = pn_message_annotations(message.get());
    pn_data_put_map(map);
    pn_data_enter(map);
    pn_data_put_symbol(map, Bytes(kPartitionKey));
    pn_data_put_string(map, Bytes(partition_key));
    pn_data_exit(map);
  }
  pn_message_set_inferred(message.get(), true);  // a binary body is then a data section
  pn_data_put_binary(pn_message_body(message.get()), Bytes(body));
  return Encode(message.get(), body.size() + partition_key.size());
}

}  // namespace forebay::amqp
