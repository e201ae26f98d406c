#include "remote/post.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::remote {
namespace {

// Oldest first. It leaves out those that no gateway would believe.
Result<std::vector<OrderName>> OrdersIn(Volume& volume, const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<Volume::Entry> entries, volume.List(folder));
  std::vector<OrderName> names;
  for (const Volume::Entry& entry : entries) {
    const std::optional<OrderName> name = OrderName::Parse(entry.name);
    if (name && !entry.is_folder && name->version < volume.now_ms() + kFurthestAheadMs)
      names.push_back(*name);
  }
  std::ranges::sort(names, {}, &OrderName::version);
  return names;
}

}  // namespace

Result<OrderName> Post(Volume& volume, const std::string& control_folder, const SigningKey& key,
                       Order order, Duration lifetime) {
  RETURN_IF_ERROR(volume.CheckVolumeOf(control_folder));
  const std::string folder = control_folder + "/" + order.address;
  ASSIGN_OR_RETURN(const std::vector<OrderName> earlier, OrdersIn(volume, folder));
  const std::int64_t now_ms = volume.now_ms();
  // The workspace tells the time to the second. This machine's clock adds the milliseconds, so that
  // orders for different addresses have different versions too, and mostly in the right order.
  const std::int64_t own_ms = SystemClock().WallMicros() / 1000;
  const std::int64_t time_ms = std::abs(own_ms - now_ms) < 2000 ? own_ms : now_ms + own_ms % 1000;
  order.name.version = std::max(time_ms, earlier.empty() ? 0 : earlier.back().version + 1);
  if (order.name.is_command()) order.name.expires_at_ms = time_ms + Millis(lifetime);
  RETURN_IF_ERROR(volume.Create(order.PathIn(control_folder), Seal(order, control_folder, key)));

  // Every gateway pays for every name in the listing. The next order deletes what this one cannot.
  const config::Gateway of_this_key{.control_folder = control_folder,
                                    .control_keys = {key.PublicKey()}};
  for (const OrderName& old : earlier) {
    const Order place{order.address, old};
    const std::string path = place.PathIn(control_folder);
    // If the gateways do not trust this key, new ones still need the push of the key that they do.
    const bool is_needless =
        old.is_command() ? old.expires_at_ms + kExpiredCommandsStayMs < now_ms
                         : !order.name.is_command() &&
                               Unseal(place, volume.Read(path).value_or(""), of_this_key).ok();
    if (is_needless) volume.Delete(path).IgnoreError();
  }
  return order.name;
}

Status CancelCommand(Volume& volume, const std::string& control_folder, const std::string& address,
                     std::int64_t version) {
  ASSIGN_OR_RETURN(const auto names, OrdersIn(volume, control_folder + "/" + address));
  for (const OrderName& name : names) {
    if (name.is_command() && name.version == version)
      return volume.Delete(Order{address, name}.PathIn(control_folder));
  }
  return Fail(Code::kNotFound, "there is no command {} for {}", version, address);
}

Result<std::map<std::string, std::int64_t>> PushesInForce(Volume& volume,
                                                          const std::string& control_folder) {
  RETURN_IF_ERROR(volume.CheckVolumeOf(control_folder));
  std::vector<std::string> addresses = {kAllGateways};
  for (const char* parent : {"groups", "gateways"}) {
    ASSIGN_OR_RETURN(const auto entries, volume.List(fmt::format("{}/{}", control_folder, parent)));
    for (const Volume::Entry& entry : entries) {
      if (entry.is_folder && IsWord(entry.name, "_-.~"))
        addresses.push_back(fmt::format("{}/{}", parent, entry.name));
    }
  }
  std::map<std::string, std::int64_t> versions;
  for (const std::string& address : addresses) {
    ASSIGN_OR_RETURN(const auto names,
                     OrdersIn(volume, fmt::format("{}/{}", control_folder, address)));
    for (const OrderName& name : names) {
      if (name.is_push()) versions[address] = name.version;
      if (name.kind == OrderName::Kind::kWithdrawal) versions.erase(address);
    }
  }
  return versions;
}

}  // namespace forebay::remote
