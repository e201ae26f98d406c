// AMQP values as JSON, with nothing rounded or left out. docs/sources/event-hubs.md lists the
// types.
#pragma once

#include <string_view>

#include "amqp/value.h"
#include "base/buffer.h"
#include "base/status.h"

namespace forebay::amqp {

// InvalidArgument for a value that is malformed, nested more than 64 deep, or that would take `out`
// past 32 MiB.
Status AppendJson(const Value& value, Buffer& out);

// The same value as the name of an object's member, which JSON wants to be a string.
Status AppendJsonKey(const Value& key, Buffer& out);

}  // namespace forebay::amqp
