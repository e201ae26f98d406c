#pragma once

#include "base/descriptor.h"
#include "sources/modbus/endpoint.h"

namespace forebay::modbus {

// Opens the port, locks it and sets it up. Its reads and writes do not wait. Aborted means that
// another program has locked it, in which case the port is left as it was.
Result<Descriptor> OpenSerialPort(const Endpoint& endpoint);

}  // namespace forebay::modbus
