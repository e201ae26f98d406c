// An order is a signed file in the control folder: a push, the withdrawal of a push, or a command.
// docs/format.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "remote/keys.h"

namespace forebay::remote {

// An address says whom an order is for, and is also its folder within the control folder.
inline const std::string kAllGateways = "all";
std::string GroupAddress(const std::string& group);
std::string GatewayAddress(const std::string& name);
// The most specific first.
std::vector<std::string> AddressesOf(const std::string& name,
                                     const std::vector<std::string>& groups);

// Of the file of an order.
constexpr std::size_t kMaxOrderBytes = (1 << 20) + 128;
// For so long after a command has expired, a gateway that returns reports that it has missed it.
constexpr std::int64_t kExpiredCommandsStayMs = 30LL * 86'400'000;

// A version that is further ahead of the workspace's clock is not believed. Otherwise one order,
// signed with a key that has since been removed, could shut out all later ones.
constexpr std::int64_t kFurthestAheadMs = 600'000;

// What the name of an order's file says. Nothing is believed until the signature confirms it.
struct OrderName {
  enum class Kind { kPush, kPushWithoutTrial, kWithdrawal, kCommand };

  Kind kind = Kind::kPush;
  // When it was made, in milliseconds by the workspace's clock. It rises within an address.
  std::int64_t version = 0;
  std::int64_t expires_at_ms = 0;  // of a command

  // Nothing for any other file.
  static std::optional<OrderName> Parse(std::string_view file_name);
  std::string file_name() const;
  bool is_push() const { return kind == Kind::kPush || kind == Kind::kPushWithoutTrial; }
  bool is_command() const { return kind == Kind::kCommand; }
};

struct Order {
  std::string address;
  OrderName name;
  std::string text;                // of a push
  std::vector<std::string> words;  // of a command

  std::string PathIn(const std::string& control_folder) const;
};

// The content of its file. The signature also covers the file's path, so that the file is worthless
// under any other name, for other gateways, and in another control folder.
std::string Seal(const Order& order, const std::string& control_folder, const SigningKey& key);
// `place` has the address and the name under which `content` was found.
Result<Order> Unseal(Order place, std::string_view content, const config::Gateway& gateway);

}  // namespace forebay::remote
