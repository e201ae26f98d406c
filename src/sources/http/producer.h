#pragma once

#include <memory>

#include "relay/intake/producer.h"
#include "sources/http/options.h"

namespace forebay::http {

// Posts to the relay that runs on this machine. Each event must be one line.
std::unique_ptr<relay::Producer> OpenProducer(const Options& options);

}  // namespace forebay::http
