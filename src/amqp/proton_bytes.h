#pragma once

#include <proton/types.h>

#include <string_view>

namespace forebay::amqp {

inline pn_bytes_t Bytes(std::string_view text) { return pn_bytes(text.size(), text.data()); }

}  // namespace forebay::amqp
