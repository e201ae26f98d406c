#include "remote/order.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::remote {
namespace {

// In the order of OrderName::Kind.
constexpr std::array<std::string_view, 4> kExtensions = {"push", "untried", "withdrawal",
                                                         "command"};
// The year 2286. Sums of such times do not overflow.
constexpr std::int64_t kLatestMs = 9'999'999'999'999;

std::string SignedMessage(const Order& order, const std::string& control_folder,
                          std::string_view payload) {
  return fmt::format("forebay order 1\n{}\n{}", order.PathIn(control_folder), payload);
}

}  // namespace

std::string GroupAddress(const std::string& group) { return "groups/" + group; }

// A name may be any text, and a folder's name may not.
std::string GatewayAddress(const std::string& name) {
  constexpr std::size_t kLongest = 64;
  const std::string lower = Lower(Trim(name));
  if (IsWord(lower, "_-.") && lower.front() != '.' && lower.back() != '.')
    return "gateways/" + lower;
  std::string plain = lower.substr(0, kLongest);
  std::ranges::replace_if(plain, [](const char& c) { return !IsWord({&c, 1}, "-"); }, '_');
  return fmt::format("gateways/{}~{:016x}", plain, Digest(lower));
}

std::vector<std::string> AddressesOf(const std::string& name,
                                     const std::vector<std::string>& groups) {
  std::vector<std::string> addresses = {GatewayAddress(name)};
  std::ranges::transform(groups, std::back_inserter(addresses), &GroupAddress);
  addresses.push_back(kAllGateways);
  return addresses;
}

std::optional<OrderName> OrderName::Parse(std::string_view file_name) {
  const std::vector<std::string_view> parts = Split(file_name, '.');
  const auto* const extension = std::ranges::find(kExtensions, parts.back());
  if (extension == kExtensions.end()) return std::nullopt;
  const std::vector<std::string_view> times = Split(parts.front(), '-');
  OrderName name{static_cast<Kind>(extension - kExtensions.begin()),
                 ParseNumber(times.front()).value_or(0)};
  if (name.is_command()) name.expires_at_ms = ParseNumber(times.back()).value_or(0);
  const bool is_sound = name.version > 0 && std::max(name.version, name.expires_at_ms) <= kLatestMs;
  return is_sound && name.file_name() == file_name ? std::optional(name) : std::nullopt;
}

std::string OrderName::file_name() const {
  return fmt::format("{}{}.{}", version, is_command() ? fmt::format("-{}", expires_at_ms) : "",
                     kExtensions.at(static_cast<std::size_t>(kind)));
}

std::string Order::PathIn(const std::string& control_folder) const {
  return fmt::format("{}/{}/{}", control_folder, address, name.file_name());
}

std::string Seal(const Order& order, const std::string& control_folder, const SigningKey& key) {
  const std::string payload =
      order.name.is_command() ? nlohmann::json(order.words).dump() + "\n" : order.text;
  return Base64(key.Sign(SignedMessage(order, control_folder, payload))) + "\n" + payload;
}

Result<Order> Unseal(Order place, std::string_view content, const config::Gateway& gateway) try {
  const std::size_t end = std::min(content.find('\n'), content.size());
  const std::string signature = FromBase64(content.substr(0, end)).value_or("");
  const std::string_view payload = content.substr(std::min(end + 1, content.size()));
  const std::string message = SignedMessage(place, gateway.control_folder, payload);
  if (std::ranges::none_of(gateway.control_keys, [&](const std::string& key) {
        return IsSignedBy(key, message, signature);
      }))
    return Invalid("none of this gateway's control_keys has signed it for this place");
  if (place.name.is_command()) nlohmann::json::parse(payload).get_to(place.words);
  if (place.name.is_push()) place.text = payload;
  if (!IsUtf8(place.text)) return Invalid("it is not UTF-8");
  return place;
} catch (const nlohmann::json::exception&) {
  return Invalid("it is not a list of words");
}

}  // namespace forebay::remote
