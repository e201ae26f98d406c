#pragma once

#include <memory>

#include "config/config.h"
#include "relay/intake/producer.h"

namespace forebay::queue {

std::unique_ptr<relay::Producer> OpenProducer(const config::Queue& options,
                                              config::MessageEncoding encoding);

}  // namespace forebay::queue
