#pragma once

#include "formats/avro/schema.h"
#include "formats/value_tree.h"

namespace forebay::avro {

// Adds a document to `tree` for each datum. It fails unless `bytes` are exactly `count` of them.
// The documents' names point into the schema.
Status Decode(const Schema& schema, std::string_view bytes, std::int64_t count,
              formats::ValueTree& tree);

}  // namespace forebay::avro
