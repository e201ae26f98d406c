#include "remote/inbox.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::remote {
namespace {

// Whatever someone puts into the folder, one look costs no more than so many files.
constexpr int kMostDownloads = 32;
// Past this much of files that it has refused, or of listings, a look ends.
constexpr std::int64_t kMostRefusedBytes = 64 << 10;
constexpr std::int64_t kMostListedBytes = 1 << 20;
// The workspace tells the time only to the second, and so may the operator's clock.
constexpr std::int64_t kClockSlackMs = 3000;

config::Push PushOf(const Order& order) {
  return {order.name.version, order.address, fmt::format("push {}", order.name.version), order.text,
          order.name.kind == OrderName::Kind::kPushWithoutTrial};
}

Outcome OutcomeOf(const Order& order, std::string outcome, std::string why, std::int64_t now_ms) {
  return {.order_id = order.name.version,
          .address = order.address,
          .order_text = DescribeOrder(order),
          .outcome = std::move(outcome),
          .output = std::move(why),
          .at_us = now_ms * 1000};
}

}  // namespace

std::string DescribeOrder(const Order& order) {
  if (order.name.is_command()) return order.words.empty() ? "a command" : Join(order.words, " ");
  return order.name.is_push() ? "push" : "push --withdraw";
}

Result<std::vector<Inbox::Found>> Inbox::List(Volume& volume,
                                              const std::vector<std::string>& addresses) const {
  std::vector<Found> all;
  bool has_a_folder = false;
  const std::int64_t stop_at = volume.bytes_read() + kMostListedBytes;
  for (const std::string& address : addresses) {
    if (volume.bytes_read() > stop_at)
      return Fail(Code::kFailedPrecondition, "{} has too many files; delete some",
                  gateway_.control_folder);
    ASSIGN_OR_RETURN(const auto entries,
                     volume.List(fmt::format("{}/{}", gateway_.control_folder, address)));
    has_a_folder |= !entries.empty();
    for (const Volume::Entry& entry : entries) {
      const std::optional<OrderName> name = OrderName::Parse(entry.name);
      if (!name || entry.is_folder) continue;
      all.push_back(
          {{address, *name},
           entry.bytes,
           fmt::format("{}/{} {} {}", address, entry.name, entry.bytes, entry.modified_at_ms)});
    }
  }
  // A mistyped volume must not look like one with no news.
  if (!has_a_folder) RETURN_IF_ERROR(volume.CheckVolumeOf(gateway_.control_folder));
  std::ranges::stable_sort(all, {}, [](const Found& found) { return found.order.name.version; });
  return all;
}

Result<std::optional<Order>> Inbox::Fetch(Volume& volume, const Found& found, Round& round) {
  const OrderName& name = found.order.name;
  const std::string path = found.order.PathIn(gateway_.control_folder);
  Result<Order> order = Invalid("it is too large");
  const auto known = refused_.find(found.identity);
  if (known != refused_.end()) {
    order = known->second;
  } else if (name.version > volume.now_ms() + kFurthestAheadMs) {
    order = Invalid("it is dated in the future");
  } else if (std::cmp_less_equal(found.bytes, kMaxOrderBytes)) {
    if (++round.downloads > kMostDownloads || round.refused_bytes > kMostRefusedBytes)
      return std::nullopt;
    const Result<std::string> content = volume.Read(path);
    if (content.status().code() == Code::kNotFound) return std::nullopt;
    RETURN_IF_ERROR(content.status());
    order = Unseal(found.order, *content, gateway_);
    (order.ok() ? bytes_of_orders_ : round.refused_bytes) += std::ssize(*content);
  }
  if (order.ok()) return *std::move(order);
  round.refused[found.identity] = order.status();
  if (!name.is_command() || name.expires_at_ms > volume.now_ms())
    round.news.doubt =
        Fail(Code::kPermissionDenied, "{} is ignored: {}", path, Message(order.status()));
  if (known == refused_.end() && round.refusals.size() < kMostDownloads)
    round.refusals.push_back(
        OutcomeOf(found.order, "refused", Message(order.status()), volume.now_ms()));
  return std::nullopt;
}

std::map<std::string, std::int64_t> Inbox::SkipOldCommands(
    const std::vector<std::string>& addresses, const std::vector<Found>& all, std::int64_t now_ms,
    Round& round) const {
  const std::shared_ptr<const ControlState> state = store_.state();
  const std::int64_t since_ms = now_ms - Millis(Now() - started_at_) - kClockSlackMs;
  std::map<std::string, std::int64_t> last_commands = state->last_commands;
  for (const std::string& address : addresses) {
    if (state->folder == gateway_.control_folder &&
        std::ranges::count(state->addresses, address) > 0)
      continue;
    std::int64_t& last = last_commands[address];
    for (const Found& found : all) {
      const OrderName& name = found.order.name;
      if (found.order.address == address && name.expires_at_ms > now_ms && name.version > last &&
          name.version <= since_ms && round.refusals.size() < kMostDownloads) {
        round.refusals.push_back(
            OutcomeOf(found.order, "skipped",
                      "It is older than this gateway's disk, name or place in the group.", now_ms));
      }
    }
    last = std::max(last, since_ms);
  }
  return last_commands;
}

Result<Inbox::News> Inbox::Look(Volume& volume) {
  const std::vector<std::string> addresses = AddressesOf(gateway_.name, gateway_.groups);
  ASSIGN_OR_RETURN(const std::vector<Found> all, List(volume, addresses));
  const std::shared_ptr<const ControlState> state = store_.state();
  const bool has_moved = state->folder != gateway_.control_folder;
  Round round;
  std::map<std::string, std::int64_t> newest;
  for (const auto& [address, push] : state->pushes) newest[address] = has_moved ? 0 : push.version;
  for (auto found = all.rbegin(); found != all.rend(); ++found) {
    const Order& place = found->order;
    if (place.name.is_command() || place.name.version <= newest[place.address]) continue;
    ASSIGN_OR_RETURN(std::optional<Order> push, Fetch(volume, *found, round));
    if (!push) continue;
    newest[place.address] = place.name.version;
    round.pushes.push_back(*std::move(push));
  }
  auto last_commands = SkipOldCommands(addresses, all, volume.now_ms(), round);
  for (const Found& found : all) {
    const OrderName& name = found.order.name;
    if (!name.is_command() || name.version <= last_commands[found.order.address] ||
        name.expires_at_ms + kExpiredCommandsStayMs < volume.now_ms())
      continue;
    ASSIGN_OR_RETURN(std::optional<Order> command, Fetch(volume, found, round));
    if (command) round.news.commands.push_back(*std::move(command));
  }
  refused_ = std::move(round.refused);

  // A look that finds nothing writes nothing to the flash.
  if (!has_moved && state->addresses == addresses && round.pushes.empty() && round.refusals.empty())
    return round.news;
  // If it cannot be saved, the next look would find the same.
  store_
      .Update([&](ControlState& next) {
        if (has_moved) next.pushes.clear();
        next.folder = gateway_.control_folder;
        next.addresses = addresses;
        next.last_commands = last_commands;
        for (const Order& push : round.pushes) next.pushes[push.address] = PushOf(push);
        for (const Outcome& refusal : round.refusals) next.Report(refusal);
      })
      .IgnoreError();
  return round.news;
}

}  // namespace forebay::remote
