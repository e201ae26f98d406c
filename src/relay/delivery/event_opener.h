// Opens the events of the log's blocks for one table, and says which of their records are its rows.
// For one thread.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "relay/delivery/request.h"
#include "relay/delivery/shared_reader.h"
#include "relay/delivery/sink.h"

namespace forebay::relay {

class EventOpener {
 public:
  // It lasts until the next call of Open or Finish.
  struct Opened {
    std::span<const Fate> fates;  // of its records
    bool is_empty = false;        // the event is this table's, and has no record
    bool is_routed = false;       // this is the source's own table, and a route takes the event
  };

  // All three must outlive it.
  EventOpener(const Assignment& assignment, SharedReader& reader, RowEncoder& encoder)
      : assignment_(assignment), reader_(reader), encoder_(encoder), table_(encoder.table()) {}

  // As SharedReader::Load. Other streams use the reader between batches, so each batch loads again.
  Status Load(const storage::Lane& lane, Sequence after, storage::IndexEntry& entry);
  const storage::Block& block() const { return block_->block(); }
  // The table has no more use for the block.
  void PassBlock();

  // Makes the encoder ready to add the event's rows. For a dead letter that is being retried, only
  // its missing records are rows. Nothing if the event is large and has to wait for memory.
  std::optional<Opened> Open(const storage::Origin& origin, const storage::Event& event,
                             SharedReader::Patience patience);
  // As SharedReader::WeightOf.
  std::size_t WeightOf(const storage::Event& event) const {
    return SharedReader::WeightOf(*block_, event);
  }
  // The table has no more use for the event.
  void Finish(const storage::Event& event);

 private:
  std::span<const Fate> OnlyMissing(const storage::Event& retried, std::span<const Fate> fates);

  const Assignment& assignment_;
  SharedReader& reader_;
  RowEncoder& encoder_;
  const Tables table_;
  SharedReader::OpenBlock* block_ = nullptr;
  std::vector<Fate> fates_of_retry_;
};

}  // namespace forebay::relay
