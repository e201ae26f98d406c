#include "tests/support/postgres.h"

#include "base/text.h"

namespace forebay::testing {

void Postgres::Start() {
  Strings command = {InProject("scripts/postgres.sh"), "serve", folder_.path(),
                     std::to_string(port_)};
  command.insert(command.end(), options_.begin(), options_.end());
  server_.emplace(Launch{command, folder_ / "log"});
  AWAIT(Query("SELECT 1") == "1") << Slurp(folder_ / "log");
}

void Postgres::Stop() {
  if (server_) server_->Stop(SIGINT);
  server_.reset();
}

void Postgres::UseCertificate(const std::string& folder) {
  const std::string key = folder_.Write("key.pem", Slurp(folder + "/key.pem"));
  std::filesystem::permissions(key, std::filesystem::perms::owner_read);
  const std::string certificate = folder_.Write("cert.pem", Slurp(folder + "/certificate.pem"));
  options_ = {"--ssl=on", "--ssl_key_file=" + key, "--ssl_cert_file=" + certificate};
}

int Postgres::StartPooler() {
  const int port = FreePort();
  pooler_.emplace(Launch{{InProject("scripts/postgres.sh"), "pool", folder_.path(),
                          std::to_string(port), std::to_string(port_)},
                         folder_ / "log"});
  return port;
}

std::string Postgres::Query(const std::string& sql) const {
  return std::string(
      Trim(RunToEnd({"psql", "-XAtq", "-h", folder_.path(), "-p", std::to_string(port_), "-U",
                     "postgres", "-c", sql, "databricks_postgres"})
               .output));
}

}  // namespace forebay::testing
