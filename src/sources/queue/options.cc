#include "sources/queue/options.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "config/reload.h"
#include "sources/queue/access.h"

namespace forebay::queue {

namespace {

struct Mode {
  std::string name;
  std::vector<std::string> keys;
};

const std::vector<Mode> kModes = {{"connection_string", {"connection_string"}},
                                  {"shared_key", {"endpoint", "account_name", "account_key"}},
                                  {"sas_token", {"endpoint", "sas_token"}},
                                  {"client_secret", {"endpoint"}},
                                  {"workload_identity", {"endpoint"}},
                                  {"managed_identity", {"endpoint"}},
                                  {"client_certificate", {"endpoint"}}};

const Mode& ChooseMode(config::Section& section) {
  std::size_t index = section.Has("sas_token") ? 2 : 0;
  if (section.Has("account_key")) index = 1;
  if (section.Has("connection_string")) index = 0;
  std::vector<std::string> names(kModes.size());
  std::ranges::transform(kModes, names.begin(), &Mode::name);
  const Mode& mode = kModes.at(section.Choose("authentication_type", names).value_or(index));
  for (const char* key :
       {"connection_string", "endpoint", "account_name", "account_key", "sas_token"}) {
    if (!section.Has(key) || std::ranges::count(mode.keys, key) > 0) continue;
    section.Mistake(key, fmt::format("cannot be mixed with authentication_type = \"{}\", which "
                                     "takes {}",
                                     mode.name, Join(mode.keys, ", ")));
  }
  return mode;
}

void ReadAccess(config::Section& section, Options& queue) {
  const Mode& mode = ChooseMode(section);
  queue.entra = config::ReadEntra(section, mode.name, queue.allow_plaintext);
  std::map<std::string, std::string> given;
  for (const std::string& key : mode.keys) {
    if (const auto text = section.Require(key)) given[key] = *text;
  }
  if (given.size() < mode.keys.size()) return;
  const Result<QueueAccess> access =
      mode.name == "connection_string"
          ? ParseQueueAccess(given["connection_string"], queue.allow_plaintext)
          : MakeQueueAccess({given["endpoint"], given["account_name"], given["account_key"],
                             given["sas_token"], /*needs_key=*/!queue.entra},
                            queue.allow_plaintext);
  if (!access.ok()) return section.Mistake(mode.keys.front(), Message(access.status()));
  queue.access = *access;
  // The portal shows a queue's own address, which is easily pasted as the endpoint.
  std::string& endpoint = queue.access.endpoint;
  if (endpoint.ends_with("/" + queue.name) && queue.name != queue.access.account) {
    endpoint.resize(endpoint.size() - queue.name.size() - 1);
  }
}

bool IsQueueName(const std::string& name) {
  return name.size() >= 3 && name.size() <= 63 && IsWord(name, "-") && name == Lower(name) &&
         !name.starts_with('-') && !name.ends_with('-') && name.find("--") == std::string::npos;
}

}  // namespace

void ReadOptions(config::Section& section, const net::Route& route, config::Source& source) {
  Options queue;
  queue.name = section.Require("queue_name").value_or("");
  queue.route = route;
  if (!queue.name.empty() && !IsQueueName(queue.name)) {
    section.Mistake("queue_name",
                    "must be 3 to 63 lower-case letters and digits, with single hyphens between");
  }
  section.Read("allow_plaintext", queue.allow_plaintext);
  config::ReadRoots(section, queue.route);
  ReadAccess(section, queue);
  section.Read("delete_after", {"wal", "ack"}, queue.delete_after);
  source.waits_for_acks = queue.delete_after == relay::DeleteAfter::kAck;
  section.Read("batch_size", {1, 32}, queue.batch_size);
  section.ReadSeconds("visibility_timeout_seconds", {1, 604'800}, queue.visibility_timeout);
  section.ReadMillis("poll_interval_ms", {1, 3'600'000}, queue.poll_interval);
  section.Read("max_in_flight_messages", {1, 100'000}, queue.max_in_flight);
  if (queue.max_in_flight < queue.batch_size) {
    section.Mistake("max_in_flight_messages",
                    fmt::format("must be at least batch_size ({})", queue.batch_size));
  }
  section.ReadMillis("operation_timeout_ms", {1, 302'400'000}, queue.operation_timeout);
  if (2 * queue.operation_timeout >= queue.visibility_timeout) {
    section.Mistake(
        "operation_timeout_ms",
        fmt::format("is {}, and must be under half of visibility_timeout_seconds ({} "
                    "ms), so that a renewal ends in time",
                    Millis(queue.operation_timeout), Millis(queue.visibility_timeout) / 2));
  }
  source.scope = {queue.access.account, queue.name, source.name};
  source.options = std::move(queue);
}

void ReadShape(config::Section& section, config::RowShape& shape) {
  section.Read("message_encoding", {"none", "base64"}, shape.message_encoding);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  const QueueAccess& old = running.as<Options>().access;
  const QueueAccess& fresh = next.as<Options>().access;
  if (old.endpoint != fresh.endpoint || old.account != fresh.account ||
      !config::Rotate(running.as<Options>().entra, next.as<Options>().entra)) {
    return false;
  }
  old.key.Rotate(fresh.key.get());
  return true;
}

}  // namespace forebay::queue
