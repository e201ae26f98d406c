// The `fleet` commands, which manage gateways through the workspace.
#pragma once

#include <functional>

#include "cli/commands.h"

namespace forebay::cli {

struct FleetArguments {
  std::string key_file;
  // At most one of these three.
  std::string to;
  std::string group;
  bool all = false;

  std::string sources_file;
  bool withdraw = false;
  bool no_trial = false;

  std::vector<std::string> words;
  std::string expires_in = "7d";

  std::string warehouse;
  std::optional<std::int64_t> order_id;
  std::string since = "1d";
};

Status MakeFleetKey(const Common& common, const FleetArguments& arguments);
Status PushToFleet(const Common& common, const FleetArguments& arguments);
// `parse` fails if this program would refuse those arguments.
Status RunOnFleet(const Common& common, const FleetArguments& arguments,
                  const std::function<Status(const std::vector<std::string>&)>& parse);
Status CancelOnFleet(const Common& common, const FleetArguments& arguments);

// These fail with no message if someone is needed.
Status ListFleet(const Common& common, const FleetArguments& arguments);
Status ShowFleetResults(const Common& common, const FleetArguments& arguments);
Status ShowFleetMissing(const Common& common, const FleetArguments& arguments);

}  // namespace forebay::cli
