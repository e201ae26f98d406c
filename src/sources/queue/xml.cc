#include "sources/queue/xml.h"

#include <pugixml.hpp>

#include "base/text.h"
#include "base/time_text.h"
#include "sources/queue/event.h"

namespace forebay::queue {
namespace {

constexpr std::size_t kMostMessages = 32;

Status Malformed() {
  return Fail(Code::kUnavailable, "the answer is not a list of queue messages");
}

std::string TextOf(const pugi::xml_node& element) {
  std::string text;
  for (const pugi::xml_node& part : element.children()) text += part.value();
  return text;
}

}  // namespace

Result<std::vector<relay::QueueMessage>> ReadMessages(std::string_view xml, bool peeked) {
  // The parser's strings end at a zero byte, which would cut a message short unseen.
  if (xml.find('\0') != std::string_view::npos) return Malformed();
  pugi::xml_document document;
  // Space and line ends are part of a message.
  constexpr unsigned kOptions = pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata;
  if (!document.load_buffer(xml.data(), xml.size(), kOptions, pugi::encoding_utf8)) {
    return Malformed();
  }
  const pugi::xml_node list = document.child("QueueMessagesList");
  if (!list) return Malformed();
  std::vector<relay::QueueMessage> messages;
  for (const pugi::xml_node& entry : list.children("QueueMessage")) {
    const std::string id = entry.child_value("MessageId");
    const std::string receipt = entry.child_value("PopReceipt");
    // The id goes into a path, and a DELETE without one would clear the queue.
    if (!IsWord(id, "-_") || (receipt.empty() && !peeked) || !entry.child("MessageText") ||
        messages.size() == kMostMessages) {
      return Malformed();
    }
    const std::string text = TextOf(entry.child("MessageText"));
    messages.push_back(
        {id, receipt,
         Encode(QueueEvent{id, ParseInstant(entry.child_value("InsertionTime")).value_or(0),
                           ParseInstant(entry.child_value("ExpirationTime")).value_or(0),
                           ParseNumber(entry.child_value("DequeueCount")).value_or(0), text}),
         relay::DigestOfText(text)});
  }
  return messages;
}

Result<std::string> WriteMessage(std::string_view text) {
  std::string xml = "<QueueMessage><MessageText>";
  bool fits = IsUtf8(text);
  for (const char c : text) {
    fits = fits && (static_cast<unsigned char>(c) >= ' ' || c == '\t' || c == '\n' || c == '\r');
    const bool special = c == '&' || c == '<' || c == '>' || c == '\r';
    xml += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  if (fits) return xml + "</MessageText></QueueMessage>";
  return Fail(Code::kFailedPrecondition,
              R"(a queue takes only text, unless message_encoding = "base64")");
}

}  // namespace forebay::queue
