#pragma once

#include "sources/kind.h"

namespace forebay::mqtt {

// Publishes at QoS 1, with the source's own login.
Result<std::unique_ptr<relay::Producer>> OpenProducer(const config::Source& source,
                                                      const sources::SendOptions& send);

}  // namespace forebay::mqtt
