// The token of the person at the keyboard, who may create tables. A gateway never needs it.
#pragma once

#include <string>

#include "base/status.h"

namespace forebay::auth {

// From the first of: DATABRICKS_TOKEN, the workspace's profile in ~/.databrickscfg, and the login
// of the Databricks CLI. A token that is meant for another workspace is never returned. NotFound if
// there is none.
Result<std::string> OperatorToken(const std::string& workspace_url);

// True unless DATABRICKS_HOST names another workspace.
bool IsOperatorsWorkspace(const std::string& workspace_url);

}  // namespace forebay::auth
