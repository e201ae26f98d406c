// Calls a workspace under a person's token, and runs SQL there through the Statement API. Calls
// wait for the network.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "net/http_client.h"

namespace forebay::zerobus {

class Warehouse {
 public:
  // A value is text, whatever its column's type. A column that is NULL is left out.
  using Row = std::map<std::string, std::string>;

  // With no `id`, it can run no SQL. `on_waiting` is called while the warehouse starts.
  Warehouse(const config::Target& workspace, std::string id, std::string token,
            std::function<void()> on_waiting);

  // Returns once the statement has succeeded.
  Status Run(const std::string& statement);
  // `parameters` are the texts that :NAME stands for. It gives all of the rows, or fails.
  Result<std::vector<Row>> Query(const std::string& statement, const Row& parameters = {});
  // What Unity Catalog says of a table or view. Nothing if there is none of that name.
  Result<std::optional<std::string>> Describe(const std::string& table);
  Result<bool> HasSchema(const std::string& schema);
  // Sends a request whose `url` is a path in the workspace. Any answer is a success.
  Result<net::HttpResponse> Send(net::HttpRequest request);

 private:
  // NotFound for a 404. A failure has the workspace's own words.
  Result<std::string> Call(const std::string& path, const std::string& json_body = "");
  Result<std::optional<std::string>> Find(const std::string& path);
  Result<nlohmann::json> Execute(const std::string& statement, const Row& parameters);

  const std::string url_;
  const std::string id_;
  const std::string token_;
  const std::function<void()> on_waiting_;
  net::HttpClient http_;
};

}  // namespace forebay::zerobus
