// Runs SQL through the Statement API, under a person's token. Calls wait for the network.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "net/http_client.h"

namespace forebay::zerobus {

class Warehouse {
 public:
  Warehouse(const config::Target& workspace, std::string id, std::string token);

  // Returns once the statement has succeeded. `on_waiting` is called while the warehouse starts.
  Status Run(const std::string& statement, const std::function<void()>& on_waiting);
  // What Unity Catalog says of a table or view. Nothing if there is none of that name.
  Result<std::optional<std::string>> Describe(const std::string& table);
  Result<bool> HasSchema(const std::string& schema);

 private:
  // NotFound for a 404. A failure has the workspace's own words.
  Result<std::string> Call(const std::string& path, const std::string& json_body = "");
  Result<std::optional<std::string>> Find(const std::string& path);

  const std::string url_;
  const std::string id_;
  const std::string token_;
  net::HttpClient http_;
};

}  // namespace forebay::zerobus
