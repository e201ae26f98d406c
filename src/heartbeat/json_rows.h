// The rows of a gateway's own tables go as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "rows/write/record_batch.h"

namespace forebay::heartbeat {

using Json = nlohmann::ordered_json;

inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// What RowStream::Send takes. All texts in these rows are limited, so no row is too large.
inline Buffer BatchOf(const std::vector<std::string>& texts) {
  const auto batch = rows::MakeRecordBatch(
      [&](std::int64_t index, Buffer& out) {
        out.Append(texts[index]);
        return Ok();
      },
      0);
  for (std::int64_t i = 0; i < std::ssize(texts); ++i) FOREBAY_CHECK(batch->Add(i).ok());
  return batch->Finish();
}

}  // namespace forebay::heartbeat
