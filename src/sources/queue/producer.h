#pragma once

#include <memory>

#include "relay/intake/producer.h"
#include "sources/queue/options.h"

namespace forebay::queue {

std::unique_ptr<relay::Producer> OpenProducer(const Options& options,
                                              config::MessageEncoding encoding);

}  // namespace forebay::queue
