// A stored event: the values of one notification, each in OPC UA's own encoding, with its tag's
// name and with the definitions that it needs.
//
//   the layout's number, 1; and 1 if the values are from history
//   the namespaces and the structures, if a value needs them
//   the number of values, and then four columns, each with its length:
//     names     how many bytes each shares with the name before, and the rest
//     heads     the status, with two bits for which times there are; and the size of the value
//     times     the step from the value before; and from the source's time to the server's
//     variants
#pragma once

#include "base/bytes.h"
#include "config/format.h"
#include "sources/opcua/server.h"
#include "sources/tags/reading.h"

namespace forebay::opcua {

// Like values lie together, in columns, where zstd finds their likeness.
class EventBuilder {
 public:
  // `definitions` must outlive it.
  EventBuilder(const Definitions& definitions, bool historical)
      : definitions_(definitions), values_(definitions), historical_(historical) {}

  void Add(std::string_view tag, const Sample& sample);
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return names_.size() + variants_.size(); }
  // Appends the payload to `event`.
  std::string Finish(std::string event) const;

 private:
  const Definitions& definitions_;
  ValueReader values_;
  const bool historical_;
  std::size_t size_ = 0;
  bool needs_definitions_ = false;
  std::string last_tag_;
  std::int64_t last_us_ = 0;
  std::string names_;
  std::string heads_;
  std::string times_;
  std::string variants_;
};

class EventDecoder final : public tags::Decoder {
 public:
  explicit EventDecoder(const config::FormatOptions& /*options*/ = {}) {}

  Status Open(std::string_view payload, std::int64_t received_at_us) override;
  std::size_t size() const override { return stored_.size(); }
  Result<tags::Reading> Get(std::size_t index) override;

 private:
  struct Stored {
    std::size_t name_at = 0;  // in `names_`
    std::size_t name_size = 0;
    StatusCode status = 0;
    std::optional<std::int64_t> source_us;
    std::optional<std::int64_t> server_us;
    std::string_view variant;
  };

  bool ReadColumns(ByteReader& in);

  bool historical_ = false;
  std::vector<Stored> stored_;
  std::string names_;
  Definitions definitions_;
  std::optional<ValueReader> values_;
  std::string status_;
};

}  // namespace forebay::opcua
