#include "lakebase/database.h"

#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <nlohmann/json.hpp>
#include <pqxx/connection>
#include <pqxx/except>
#include <pqxx/result>
#include <pqxx/transaction>
#include <thread>

#include "auth/workspace.h"
#include "base/crypto.h"
#include "base/descriptor.h"
#include "base/redact.h"
#include "base/text.h"
#include "net/roots.h"
#include "net/socket_meter.h"
#include "relay/delivery/uplink.h"

namespace forebay::lakebase {
namespace {

// libpqxx has no deadline of its own, so this shuts the socket down under it.
class Deadline {
 public:
  Deadline(int socket, Duration timeout, const std::stop_token& stop)
      : socket_(::dup(socket)),  // libpq may close its own descriptor, and the number be reused
        on_stop_(stop, [this] { Cut(); }),
        thread_([this, timeout](const std::stop_token& done) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, done, timeout, [] { return false; });
          if (!done.stop_requested()) Cut();
        }) {}

 private:
  void Cut() const { ::shutdown(socket_.get(), SHUT_RDWR); }

  const Descriptor socket_;
  const std::stop_callback<std::function<void()>> on_stop_;
  std::jthread thread_;
};

std::string ConnectionText(const std::map<std::string, std::string>& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}='{}' ", name, ReplaceAll(ReplaceAll(value, "\\", "\\\\"), "'", "\\'"));
  }
  return text;
}

// libpq trusts only a file in the user's home unless it is told of another, and few machines have
// one.
Status UseSystemRootsByDefault(std::map<std::string, std::string>& parameters) {
  // NOLINTBEGIN(concurrency-mt-unsafe): the environment is changed only before any thread starts.
  const char* home = std::getenv("HOME");
  if (std::getenv("PGSSLROOTCERT") != nullptr || parameters.contains("sslrootcert")) return Ok();
  // NOLINTEND(concurrency-mt-unsafe)
  if (home != nullptr && ::access((home + std::string("/.postgresql/root.crt")).c_str(), F_OK) == 0)
    return Ok();
  const auto mode = parameters.find("sslmode");
  if (mode == parameters.end() || mode->second != "verify-full") return Ok();
  ASSIGN_OR_RETURN(parameters["sslrootcert"], net::FindSystemBundle());
  return Ok();
}

// The server's words are only matched here, since after the login they can quote what was sent.
Status ExplainConnection(std::string_view text) {
  const auto says = [lower = Lower(text)](std::string_view phrase) {
    return lower.find(phrase) != std::string::npos;
  };
  if (says("certificate")) {
    return Fail(Code::kUnauthenticated,
                "its certificate is not trusted; check ca_file, the host name and the clock");
  }
  if (says("authentication failed") || says("authorization failed") ||
      says("invalid authorization") || says("no password") || says("role \"") ||
      says("pg_hba.conf")) {
    return Fail(Code::kUnauthenticated,
                "the login was refused; check the user and password. An OAuth identity needs a "
                "Postgres role first: see databricks_create_role");
  }
  if (says("does not exist")) return Fail(Code::kNotFound, "no such database; check the url");
  if (says("does not support ssl")) {
    return Fail(Code::kFailedPrecondition, "the server does not offer TLS; check the url");
  }
  for (const char* phrase :
       {"connection refused", "timeout expired", "could not translate host name", "too many",
        "starting up", "shutting down", "unreachable"}) {
    if (says(phrase)) return Fail(Code::kUnavailable, "cannot connect: {}", phrase);
  }
  return Fail(Code::kUnavailable, "the connection broke or timed out");
}

Status ExplainStatement(const std::string& sql_state, const std::string& schema) {
  if (sql_state == "42501") {
    return Fail(Code::kPermissionDenied,
                "permission denied; the role must own schema {}, or have CREATE on the database",
                schema);
  }
  return Fail(sql_state.starts_with("42") ? Code::kFailedPrecondition : Code::kUnavailable,
              "a statement in schema {} failed (SQLSTATE {})", schema,
              IsWord(sql_state) ? sql_state : "unknown");
}

// Debian 12 has libpqxx 6.4, Ubuntu 24.04 has 7.8, and Debian 13 has 7.10.
pqxx::result Execute(pqxx::work& transaction, const std::string& sql,
                     const std::vector<std::string>& parameters) {
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR < 710
  return transaction.exec_params(sql, pqxx::prepare::make_dynamic_params(parameters));
#else
  pqxx::params all;
  all.append_multi(parameters);
  return transaction.exec(sql, all);
#endif
}

Rows Copy(const pqxx::result& result) {
  Rows rows;
  for (const auto& row : result) {
    rows.emplace_back();
    for (const auto& field : row) rows.back().emplace_back(field.c_str());
  }
  return rows;
}

// libpq shows no socket of a connection that has failed. Unless nothing answered, this counts a TLS
// handshake with a chain of certificates.
WireBytes EstimateFailedLogin(std::string_view error) {
  const auto says = [&](const char* words) { return error.find(words) != std::string_view::npos; };
  const bool no_answer = says("Connection refused") || says("unreachable") || says("No route") ||
                         says("could not translate");
  return no_answer ? WireBytes{120, 80} : WireBytes{2000, 5500};
}

}  // namespace

struct Database::Parts {
  auth::Workspace workspace;
  std::unique_ptr<pqxx::connection> connection;
  std::unique_ptr<pqxx::quiet_errorhandler> quiet;
  net::SocketMeter meter;
};

Database::Database(config::Lakebase options, std::stop_token stop)
    : options_(std::move(options)),
      stop_(std::move(stop)),
      parts_(new Parts{auth::Workspace(options_.workspace, "")}) {}

Database::~Database() = default;

bool Database::connected() const { return parts_->connection != nullptr; }

// It is checked only at login, so each connection mints its own.
Result<std::string> Database::MintPassword() {
  using Json = nlohmann::json;
  const bool autoscaling = !options_.endpoint.empty();
  const Json request = autoscaling ? Json{{"endpoint", options_.endpoint}}
                                   : Json{{"instance_names", Json::array({options_.instance_name})},
                                          {"request_id", RandomUuid()}};
  const Result<std::string> body = parts_->workspace.Call(
      autoscaling ? "/api/2.0/postgres/credentials" : "/api/2.0/database/credentials",
      request.dump(), stop_);
  if (!body.ok()) {
    return Within(fmt::format("cannot mint a password for this {}",
                              autoscaling ? "endpoint" : "instance_name"),
                  body.status());
  }
  const Json reply = Json::parse(*body, nullptr, /*allow_exceptions=*/false);
  const auto token = reply.find("token");
  if (token != reply.end() && token->is_string()) return token->get<std::string>();
  return Fail(Code::kUnavailable, "the workspace answered without a password");
}

Status Database::Connect() {
  std::map<std::string, std::string> parameters = options_.parameters.get();
  parameters.try_emplace("application_name", "forebay");
  parameters["connect_timeout"] = std::to_string(std::max<std::int64_t>(2, options_.timeout / 1s));
  if (options_.mints()) {
    ASSIGN_OR_RETURN(parameters["password"], MintPassword());
  }
  RETURN_IF_ERROR(UseSystemRootsByDefault(parameters));
  try {
    parts_->connection = std::make_unique<pqxx::connection>(ConnectionText(parameters));
  } catch (const pqxx::failure& error) {
    CountTraffic(relay::LakebaseHop(), EstimateFailedLogin(error.what()));
    const Status status = ExplainConnection(error.what());
    return Fail(status.code(), "{}. libpq said: {}", Message(status),
                Redacted(error.what(), {parameters["password"]}));
  }
  parts_->meter = {};
  parts_->quiet = std::make_unique<pqxx::quiet_errorhandler>(*parts_->connection);
#if PQXX_VERSION_MAJOR < 7
  // A silent reconnection would escape the deadline, and reuse a password that may have expired.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  parts_->connection->inhibit_reactivation(true);
#pragma GCC diagnostic pop
#endif
  return Ok();
}

Status Database::Transact(const std::function<void(const Query&)>& work) {
  Status status;
  try {
    if (!connected()) RETURN_IF_ERROR(Connect());
    const Deadline deadline(parts_->connection->sock(), options_.timeout, stop_);
    pqxx::work transaction(*parts_->connection);
    // Should this box vanish in mid-transaction, the server must free its locks before they
    // cost other relays their leases.
    transaction.exec(fmt::format(
        "SET LOCAL search_path = {}; SET LOCAL idle_in_transaction_session_timeout = {}",
        transaction.quote_name(options_.schema),
        Millis(std::min<Duration>(options_.timeout, options_.lease / 4))));
    work([&](const std::string& sql, const std::vector<std::string>& parameters) {
      if (parameters.empty()) return Copy(transaction.exec(sql));
      return Copy(Execute(transaction, sql, parameters));
    });
    transaction.commit();
  } catch (const pqxx::insufficient_privilege&) {  // libpqxx 6.4 gives this one no SQLSTATE
    status = ExplainStatement("42501", options_.schema);
  } catch (const pqxx::sql_error& error) {
    status = ExplainStatement(error.sqlstate(), options_.schema);
  } catch (const std::exception& error) {
    status = ExplainConnection(error.what());
  }
  if (connected()) parts_->meter.Update(relay::LakebaseHop(), parts_->connection->sock());
  if (!status.ok()) {
    parts_->quiet.reset();
    parts_->connection.reset();
  }
  return status;
}

}  // namespace forebay::lakebase
