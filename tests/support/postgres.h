#pragma once

#include <optional>
#include <string>

#include "tests/support/basics.h"
#include "tests/support/process.h"

namespace forebay::testing {

// A real PostgreSQL, running from construction.
class Postgres {
 public:
  Postgres() { Start(); }
  ~Postgres() { Stop(); }

  void Start();
  void Stop();
  // Serves TLS from the next start.
  void UseCertificate(const std::string& folder);
  // Starts a transaction pooler in front, and returns its port.
  int StartPooler();

  int port() const { return port_; }
  // As the superuser. Columns are joined by | and rows by line breaks; empty after an error.
  std::string Query(const std::string& sql) const;

 private:
  const Scratch folder_;
  const int port_ = FreePort();
  Strings options_;
  std::optional<Process> server_;
  std::optional<Process> pooler_;
};

}  // namespace forebay::testing
