// Avro: one datum of the schema in schema_file, or a container that brings its own schema.
#pragma once

#include "config/format.h"

namespace forebay::avro {

config::Format Format();

}  // namespace forebay::avro
