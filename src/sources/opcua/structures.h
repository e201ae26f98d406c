#pragma once

#include "sources/opcua/address_space.h"

namespace forebay::opcua {

// As Server::Describe.
Status DescribeStructure(AddressSpace& nodes, const NodeId& encoding, Definitions& definitions);

}  // namespace forebay::opcua
