// Turns protobuf records into the JSON ones that mean the same.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "emulator/workspace.h"

namespace forebay::emulator {

using ProtoToJson = std::function<Result<std::string>(const std::string& record)>;

// Fails unless `descriptor` is one self-contained DescriptorProto whose fields suit the columns.
Result<ProtoToJson> MakeProtoToJson(const std::vector<Field>& columns,
                                    const std::string& descriptor);

}  // namespace forebay::emulator
