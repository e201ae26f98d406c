// A Postgres connection that is made when needed, dropped after any failure, and never waits past
// its time-out. It keeps no session state, so it works through a transaction pooler.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::lakebase {

using Rows = std::vector<std::vector<std::string>>;  // NULL reads as empty

// Runs a statement within the transaction. With no parameters it may be several statements.
// It leaves by an exception on failure, which Transact catches.
using Query =
    std::function<Rows(const std::string& sql, const std::vector<std::string>& parameters)>;

class Database {
 public:
  // `stop` cuts short whatever is under way.
  Database(config::Lakebase options, std::stop_token stop);
  ~Database();

  bool connected() const;
  // Runs `work` as one transaction. The relay's schema is first in search_path. For one thread.
  Status Transact(const std::function<void(const Query&)>& work);

 private:
  struct Parts;
  Status Connect();
  Result<std::string> MintPassword();

  const config::Lakebase options_;
  const std::stop_token stop_;
  const std::unique_ptr<Parts> parts_;
};

}  // namespace forebay::lakebase
