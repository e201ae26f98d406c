// The operator's side of the control folder.
#pragma once

#include "remote/order.h"
#include "remote/volume.h"

namespace forebay::remote {

// Gives the order its version, signs it and puts it in the folder. A command expires after
// `lifetime`. It then deletes the address's orders that no gateway needs any more.
Result<OrderName> Post(Volume& volume, const std::string& control_folder, const SigningKey& key,
                       Order order, Duration lifetime = {});

// Deletes a command. NotFound if the address has none of that version.
Status CancelCommand(Volume& volume, const std::string& control_folder, const std::string& address,
                     std::int64_t version);

// The version of the push that is in force at each address that has one. It goes by the files'
// names, and checks no signature.
Result<std::map<std::string, std::int64_t>> PushesInForce(Volume& volume,
                                                          const std::string& control_folder);

}  // namespace forebay::remote
