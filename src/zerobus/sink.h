#pragma once

#include <functional>
#include <memory>
#include <string>

#include "config/config.h"
#include "relay/delivery/sink.h"

namespace forebay::zerobus {

// Streams rows into `table`. `wake` is called, on any thread, whenever a stream's state
// changes, and must not call the stream. The sink has one stream at a time, and must outlive it.
std::unique_ptr<relay::Sink> MakeSink(const config::Target& target, const std::string& table,
                                      config::RecordType record_type, std::function<void()> wake);

}  // namespace forebay::zerobus
