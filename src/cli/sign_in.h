// How a command acts in the workspace as the person at the keyboard.
#pragma once

#include "cli/commands.h"
#include "cli/output.h"
#include "zerobus/warehouse.h"

namespace forebay::cli {

// From the value of --warehouse, or else from the environment.
Result<std::string> WarehouseId(const std::string& flag);

// It may ask for a token at the terminal. Only SQL needs the last two, which are as in Warehouse.
Result<std::unique_ptr<zerobus::Warehouse>> SignIn(
    const Common& common, const config::Target& workspace, const std::string& warehouse_id = "",
    std::function<void()> on_waiting = [] {});

}  // namespace forebay::cli
