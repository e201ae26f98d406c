#include "relay/intake/stored_event.h"

#include "schemas/events_generated.h"
#include "storage/log/checksum.h"

namespace forebay::relay {
namespace {

constexpr std::size_t kFramingBytes = 256;

template <typename Table>
std::string Finish(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Table> root) {
  builder.Finish(root);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

// An event lies anywhere in its block, and a table must be aligned.
template <typename Table>
Result<const Table*> OpenCopy(std::string_view stored, Buffer& scratch) {
  scratch.Clear();
  scratch.Append(stored);
  return storage::OpenTable<Table>(scratch.view());
}

std::string_view Text(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->data(), text->size());
}

}  // namespace

std::string Encode(const QueueEvent& event) {
  flatbuffers::FlatBufferBuilder builder(event.text.size() + kFramingBytes);
  const auto text = storage::CreateBytes(builder, event.text);
  const auto id = builder.CreateString(event.id.data(), event.id.size());
  return Finish(builder, disk::CreateQueueMessage(builder, id, event.inserted_at_us,
                                                  event.expires_at_us, event.dequeue_count, text));
}

std::string Encode(const HttpEvent& event) {
  flatbuffers::FlatBufferBuilder builder(event.body.size() + kFramingBytes);
  const auto body = storage::CreateBytes(builder, event.body);
  const auto type = builder.CreateString(std::string(event.content_type));
  const auto run_id = builder.CreateString(event.run_id.data(), event.run_id.size());
  return Finish(builder, disk::CreateHttpEvent(builder, run_id, type, body));
}

Result<QueueEvent> DecodeQueueEvent(std::string_view stored, Buffer& scratch) {
  ASSIGN_OR_RETURN(const auto* message, OpenCopy<disk::QueueMessage>(stored, scratch));
  return QueueEvent{Text(message->id()), message->inserted_at_us(), message->expires_at_us(),
                    message->dequeue_count(), storage::View(message->text())};
}

Result<HttpEvent> DecodeHttpEvent(std::string_view stored, Buffer& scratch) {
  ASSIGN_OR_RETURN(const auto* event, OpenCopy<disk::HttpEvent>(stored, scratch));
  return HttpEvent{Text(event->run_id()), Text(event->content_type()),
                   storage::View(event->body())};
}

}  // namespace forebay::relay
