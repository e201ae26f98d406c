#include "emulator/control_api.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/telemetry.h"
#include "emulator/encoding.h"
#include "emulator/json_reply.h"

namespace forebay::emulator {
namespace {

using Json = nlohmann::json;

// A JSON object, every member of which must be asked for, so that a misspelt fault is an error.
class Arguments {
 public:
  explicit Arguments(const std::string& body) : rest_(Json::parse(body.empty() ? "{}" : body)) {}

  template <typename T>
  bool Take(const char* name, T& value) {
    if (!rest_.contains(name)) return false;
    value = rest_[name].get<T>();
    rest_.erase(name);
    return true;
  }
  template <typename T>
  T Or(const char* name, T fallback) {
    Take(name, fallback);
    return fallback;
  }
  Status Finish() const {
    return rest_.empty() ? Ok() : Fail(Code::kInvalidArgument, "not understood: {}", rest_.dump());
  }

 private:
  Json rest_;
};

using Texts = std::vector<std::string>;

std::string Noise(std::int64_t seed, std::size_t size) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(size / 8 + 1);
  for (std::uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size};
}

void TakeBodies(Arguments& arguments, const std::function<void(const std::string&)>& add) {
  for (const std::string& body : arguments.Or("bodies", Texts())) add(body);
  const auto first = arguments.Or<std::int64_t>("first", 0);
  const auto count = arguments.Or<std::int64_t>("generate", 0);
  const auto size = arguments.Or<std::size_t>("size", 1024);
  const bool random = arguments.Or("random", false);
  for (std::int64_t i = first; i < first + count; ++i) {
    add(random ? Noise(i, size) : SampleTelemetry(i, WallMillis() + i, size));
  }
}

Status AddEvents(Hub& hub, Partition* chosen, Arguments& arguments) {
  const auto add = [&](const std::string& message) {
    (chosen != nullptr ? *chosen : hub.Route({})).Append(message);
  };
  TakeBodies(arguments, [&](const std::string& body) { add(DataMessage(body)); });
  for (const std::string& text : arguments.Or("amqp_base64", Texts())) {
    const auto message = DecodeBase64(text);
    if (!message) return Fail(Code::kInvalidArgument, "not base64");
    add(*message);
  }
  return Ok();
}

Status ChangeHub(Namespace& space, const std::string& name, Arguments& arguments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex) {
  constexpr std::size_t kMostPartitions = 1024;
  std::size_t count = 0;
  if (arguments.Take("create", count)) {
    CreateHub(space, name, std::clamp<std::size_t>(count, 1, kMostPartitions));
  }
  if (!space.hubs.contains(name)) return Fail(Code::kNotFound, "no such hub");
  Hub& hub = space.hubs[name];
  if (arguments.Take("grow_to", count)) {
    hub.partitions.resize(std::clamp(count, hub.partitions.size(), kMostPartitions));
  }
  Partition* chosen = nullptr;
  if (arguments.Take("partition", count)) {
    if (count >= hub.partitions.size()) return Fail(Code::kNotFound, "no such partition");
    chosen = &hub.partitions[count];
  }
  const auto each = [&](const std::function<void(Partition&)>& change) {
    for (Partition& partition : hub.partitions) {
      if (chosen == nullptr || chosen == &partition) change(partition);
    }
  };
  const auto skip = arguments.Or<std::uint32_t>("skip", 0);
  each([&](Partition& partition) { partition.next_sequence += skip; });
  RETURN_IF_ERROR(AddEvents(hub, chosen, arguments));
  if (std::int64_t first = 0; arguments.Take("lose_from", first)) {
    each([&](Partition& partition) {
      auto& events = partition.events;
      while (events.size() > 1 && events.back().sequence >= first) events.pop_back();
      if (events.empty()) return;
      partition.last.sequence = events.back().sequence;
      partition.next_sequence = partition.last.sequence + 1;
    });
  }
  if (bool broken = false; arguments.Take("undescribable", broken))
    each([&](Partition& partition) { partition.undescribable = broken; });
  if (bool busy = false; arguments.Take("busy", busy))
    each([&](Partition& partition) { partition.busy = busy; });
  arguments.Take("replicated", hub.replicated);
  if (std::int64_t begin = 0; arguments.Take("stale_begin", begin))
    each([&](Partition& partition) { partition.stale_begin = begin; });
  const auto through = arguments.Or<std::int64_t>("expire_through", -1);
  each([&](Partition& partition) {
    auto& events = partition.events;
    while (!events.empty() && events.front().sequence <= through) events.pop_front();
  });
  return Ok();
}

void ChangeHubFaults(Namespace& space, Arguments& arguments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex) {
  HubFaults& faults = space.faults;
  arguments.Take("outage", faults.outage);
  arguments.Take("silence", faults.silence);
  arguments.Take("close_at_attach", faults.close_at_attach);
  arguments.Take("firewall", faults.firewall);
  arguments.Take("local_auth_disabled", faults.local_auth_disabled);
  arguments.Take("missing_role", faults.missing_role);
  arguments.Take("busy_calls", faults.busy_calls);
  arguments.Take("busy_sends", faults.busy_sends);
  arguments.Take("deliver_earlier", faults.deliver_earlier);
  arguments.Take("max_message_bytes", faults.max_message_bytes);
  faults.detach_links += arguments.Or("detach_links", false) ? 1 : 0;
  faults.mute_links += arguments.Or("mute_links", false) ? 1 : 0;
  if (std::int64_t seconds = 0; arguments.Take("clock_ahead_s", seconds)) SetClockAhead(seconds);
  arguments.Take("listen_key", space.policies["listen"].key);
}

void ChangeZerobusFaults(ZerobusFaults& faults, Arguments& arguments) {
  arguments.Take("outage", faults.outage);
  arguments.Take("silence", faults.silence);
  arguments.Take("keep_unacked", faults.keep_unacked);
  arguments.Take("ack_delay_ms", faults.ack_delay_ms);
  arguments.Take("rotate_after_requests", faults.rotate_after_requests);
  arguments.Take("grace_ms", faults.grace_ms);
  arguments.Take("ack_at_most_rows", faults.ack_at_most_rows);
  faults.rotate += arguments.Or("rotate", false) ? 1 : 0;
  arguments.Take("refuse_containing", faults.refuse_containing);
  arguments.Take("refuse_row_status", faults.refuse_row_status);
  arguments.Take("refusal_bytes", faults.refusal_bytes);
  arguments.Take("refuse_status", faults.refuse_status);
  arguments.Take("refuse_number", faults.refuse_number);
  arguments.Take("only_table", faults.only_table);
}

void ChangeWorkspace(Workspace& workspace, Arguments& arguments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  arguments.Take("api_status", workspace.api_status);
  arguments.Take("catalog_status", workspace.catalog_status);
  arguments.Take("client_secret", workspace.client_secret);
  arguments.Take("secret_has_all_apis", workspace.secret_has_all_apis);
  arguments.Take("lakebase_password", workspace.lakebase_password);
  arguments.Take("token_lifetime_s", workspace.token_lifetime_s);
  arguments.Take("warehouse_start_looks", workspace.warehouse_start_looks);
  arguments.Take("cancel_containing", workspace.cancel_containing);
  arguments.Take("rescue_tag_delay_ms", workspace.rescue_tag_delay_ms);
  if (arguments.Or("revoke_tokens", false)) workspace.tokens.clear();
  arguments.Take("files_status", workspace.files_status);
  arguments.Take("first_page_is_empty", workspace.first_page_is_empty);
  arguments.Take("hold_queries", workspace.holds_queries);
  for (const auto& [name, size] : {std::pair("entries_in_a_page", &workspace.entries_in_a_page),
                                   std::pair("rows_in_a_chunk", &workspace.rows_in_a_chunk)})
    *size = std::max<std::size_t>(1, arguments.Or(name, *size));
}

bool IsHeld(const Statement& statement) {
  return statement.is_query() && statement.state == "RUNNING";
}

Status AnswerQuery(Workspace& workspace, const std::string& id, Arguments& arguments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const auto found = workspace.statements.find(id);
  if (found == workspace.statements.end() || !IsHeld(found->second))
    return Fail(Code::kNotFound, "no such query is held");
  Statement& query = found->second;
  arguments.Take("columns", query.columns);
  for (const Json& cells : arguments.Or("rows", Json::array())) {
    auto& row = query.rows.emplace_back();
    for (const Json& cell : cells)
      row.push_back(cell.is_null() ? std::nullopt : std::optional(cell.get<std::string>()));
  }
  query.state = arguments.Take("error", query.error) ? "FAILED" : "SUCCEEDED";
  return Ok();
}

void ChangeEntra(Entra& entra, Arguments& arguments) {
  Entra::Settings settings = entra.settings();
  arguments.Take("client_secret", settings.client_secret);
  arguments.Take("assertion", settings.assertion);
  arguments.Take("certificate", settings.certificate);
  arguments.Take("arc_key_file", settings.arc_key_file);
  arguments.Take("token_lifetime_s", settings.token_lifetime_s);
  arguments.Take("status", settings.status);
  entra.Set(settings);
}

void ChangeQueue(Queue& queue, Arguments& arguments) ABSL_EXCLUSIVE_LOCKS_REQUIRED(queue.mutex) {
  arguments.Take("status", queue.faults.status);
  arguments.Take("error_code", queue.faults.error_code);
  arguments.Take("busy_puts", queue.faults.busy_puts);
  arguments.Take("delete_status", queue.faults.delete_status);
  arguments.Take("delay_ms", queue.faults.delay_ms);
  arguments.Take("clock_ahead_s", queue.faults.clock_ahead_s);
  TakeBodies(arguments, [&](const std::string& body) {
    queue.mutex.AssumeHeld();
    queue.Put(body);
  });
  if (arguments.Or("reveal_all", false)) queue.RevealAll();
}

Status Change(Namespace& space, Workspace& workspace, Queue& queue,
              const std::vector<std::string>& route, const std::string& body)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex, workspace.mutex, queue.mutex) {
  const std::string what = route.size() > 1 ? route[1] : "";
  if (what == "sql") return RunSql(workspace, body);
  Arguments arguments(body);
  if (what == "hubs" && route.size() == 3) {
    RETURN_IF_ERROR(ChangeHub(space, LowerCase(route[2]), arguments));
  } else if (what == "queries" && route.size() == 3) {
    RETURN_IF_ERROR(AnswerQuery(workspace, route[2], arguments));
  } else if (what == "eventhubs") {
    ChangeHubFaults(space, arguments);
  } else if (what == "zerobus") {
    ChangeZerobusFaults(workspace.faults, arguments);
    if (arguments.Or("forget_latencies", false)) {
      for (auto& [name, table] : workspace.tables) table.rows_by_latency_ms.clear();
    }
  } else if (what == "entra") {
    ChangeEntra(space.entra, arguments);
  } else if (what == "queue") {
    ChangeQueue(queue, arguments);
  } else if (what == "workspace") {
    ChangeWorkspace(workspace, arguments);
  } else {
    return Fail(Code::kNotFound, "no such route");
  }
  return arguments.Finish();
}

Json Describe(const Namespace& space, const Workspace& workspace, const Queue& queue)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex, workspace.mutex, queue.mutex) {
  Json state = {{"eventhubs", space.counters},
                {"workspace", workspace.counters},
                {"views", workspace.views},
                {"entra", space.entra.counters()},
                {"queue", queue.Counters()}};
  state["queries"] = Json::object();
  for (const auto& [id, statement] : workspace.statements) {
    if (IsHeld(statement))
      state["queries"][id] = {{"statement", statement.text}, {"parameters", statement.parameters}};
  }
  for (const auto& [name, hub] : space.hubs) {
    for (const Partition& partition : hub.partitions) {
      state["hubs"][name].push_back(partition.last.sequence);
    }
  }
  for (const auto& [name, table] : workspace.tables) {
    state["tables"][name] = {{"rows", 0},
                             {"distinct_positions", 0},
                             {"latency_p50_ms", table.LatencyMs(0.5)},
                             {"latency_p99_ms", table.LatencyMs(0.99)}};
    state["tables"][name].update(table.counters);
  }
  return state;
}

}  // namespace

void CreateHub(Namespace& space, const std::string& name, std::size_t partitions) {
  Hub& hub = space.hubs[LowerCase(name)];
  hub = {std::max(WallMillis(), hub.created_at_ms + 1), std::deque<Partition>(partitions)};
}

net::HttpResponse AnswerControl(Namespace& space, Workspace& workspace, Queue& queue,
                                const net::HttpRequest& request) {
  const MutexLock space_lock(space.mutex);
  const MutexLock workspace_lock(workspace.mutex);
  const MutexLock queue_lock(queue.mutex);
  Status status;
  if (request.method == "POST") {
    try {
      status = Change(space, workspace, queue, Parts(request.url, '/'), request.body);
    } catch (const Json::exception& error) {
      status = Fail(Code::kInvalidArgument, "{}", error.what());
    }
    space.on_change();
    workspace.on_change();
  }
  if (!status.ok()) return JsonReply(400, {{"error", Message(status)}});
  return JsonReply(200, Describe(space, workspace, queue));
}

}  // namespace forebay::emulator
