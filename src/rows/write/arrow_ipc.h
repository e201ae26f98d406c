// Arrow's IPC messages, for the fields of `row`, which is a struct of the table's columns.
#pragma once

#include "rows/write/arrow_column.h"

namespace forebay::rows {

std::string ArrowSchemaMessage(const ArrowColumn& row);
// A record batch, compressed with zstd, as the data_header and data_body of a serialised
// FlightData.
Buffer ArrowFlightData(const ArrowColumn& row);

}  // namespace forebay::rows
