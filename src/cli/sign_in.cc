#include "cli/sign_in.h"

#include <unistd.h>

#include "auth/operator_token.h"
#include "base/text.h"
#include "config/variables.h"

namespace forebay::cli {
namespace {

Result<std::string> TokenOrAsk(const Common& common, const std::string& workspace_url) {
  Result<std::string> token = auth::OperatorToken(workspace_url);
  if (token.status().code() != Code::kNotFound) return token;
  if (!common.yes && ::isatty(STDIN_FILENO) == 1) {
    ASSIGN_OR_RETURN(std::string typed,
                     Ask("A token of yours for " + workspace_url, "", /*secret=*/true));
    if (!typed.empty()) return typed;
  }
  return Invalid("this runs under your own login, and not the gateway's: " +
                 Message(token.status()));
}

}  // namespace

Result<std::string> WarehouseId(const std::string& flag) {
  std::string id = flag;
  if (id.empty()) id = config::Variables("", "").Expand("${DATABRICKS_WAREHOUSE_ID}").value_or("");
  // An address such as /sql/1.0/warehouses/ID is what the warehouse's page offers to copy.
  id = Trim(id.substr(id.rfind('/') + 1));
  if (IsWord(id, "-_")) return id;
  return Invalid(
      "this needs --warehouse ID, or DATABRICKS_WAREHOUSE_ID; a SQL warehouse shows its id under "
      "Connection details");
}

Result<std::unique_ptr<zerobus::Warehouse>> SignIn(const Common& common,
                                                   const config::Target& workspace,
                                                   const std::string& warehouse_id,
                                                   std::function<void()> on_waiting) {
  ASSIGN_OR_RETURN(const std::string token, TokenOrAsk(common, workspace.workspace_url));
  return std::make_unique<zerobus::Warehouse>(workspace, warehouse_id, token,
                                              std::move(on_waiting));
}

}  // namespace forebay::cli
