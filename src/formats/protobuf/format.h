// Protocol Buffers: a body is one message of a type that descriptor_file describes.
#pragma once

#include "config/format.h"

namespace forebay::formats {

config::Format ProtobufFormat();

}  // namespace forebay::formats
