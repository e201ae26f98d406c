#include "sources/eventhubs/fingerprint.h"

#include <string>

#include "amqp/message.h"
#include "base/crypto.h"

namespace forebay::eventhubs {

std::uint64_t Fingerprint(std::string_view message) {
  const auto enqueued = amqp::FindAnnotation(message, amqp::kEnqueuedTime);
  std::string parts = std::to_string(enqueued ? enqueued->Integer().value_or(0) : 0);
  if (amqp::Sections sections; amqp::ReadSections(message, sections).ok()) {
    for (const amqp::Value& part : sections.body) parts += ' ' + std::to_string(Digest(part.bytes));
  }
  return Digest(parts);
}

}  // namespace forebay::eventhubs
