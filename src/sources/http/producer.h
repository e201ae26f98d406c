#pragma once

#include <memory>

#include "config/config.h"
#include "relay/intake/producer.h"

namespace forebay::http {

// Posts to the relay that runs on this machine. Each event must be one line.
std::unique_ptr<relay::Producer> OpenProducer(const config::Http& options);

}  // namespace forebay::http
