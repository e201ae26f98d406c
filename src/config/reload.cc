#include "config/reload.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace forebay::config {
namespace {

// A credential must never go to a service other than the one that it was given for.
bool Rotate(const Target& running, const Target& next) {
  if (running.section != next.section || running.workspace_url != next.workspace_url ||
      !config::Rotate(running.entra, next.entra))
    return false;
  running.client_id.Rotate(next.client_id.get());
  running.client_secret.Rotate(next.client_secret.get());
  return true;
}

bool Rotate(const Lakebase& running, const Lakebase& next) {
  const auto server = [](std::map<std::string, std::string> parameters) {
    parameters.erase("user");
    parameters.erase("password");
    return parameters;
  };
  if (server(running.parameters.get()) != server(next.parameters.get()) ||
      running.mints() != next.mints()) {
    return false;
  }
  running.parameters.Rotate(next.parameters.get());
  return Rotate(running.workspace, next.workspace);
}

std::set<std::string> ChangedKeys(const Config& running, const Config& next) {
  decltype(Config::written) changed;
  std::ranges::set_symmetric_difference(running.written, next.written,
                                        std::inserter(changed, changed.end()));
  std::set<std::string> keys;
  for (const auto& [key, digest] : changed) keys.insert(key);
  return keys;
}

bool AppliesWithoutRestart(const std::string& key) {
  return key.starts_with("sources.") || key.starts_with("databricks.") ||
         key.starts_with("targets.") || (key.starts_with("gateway.") && key != "gateway.name");
}

}  // namespace

bool Rotate(const std::optional<Entra>& running, const std::optional<Entra>& next) {
  if (!running || !next) return !running && !next;
  if (running->way != next->way || running->url != next->url) return false;
  running->client_id.Rotate(next->client_id.get());
  running->client_secret.Rotate(next->client_secret.get());
  return true;
}

std::vector<std::string> Rotate(const Config& running, const Config& next) {
  const std::set<std::string> credentials = {"account_key",       "client_id", "client_secret",
                                             "connection_string", "password",  "proxy",
                                             "sas_token",         "token",     "url"};
  std::set<std::string> rotated = {"network"};  // sections, in lower case
  // What an earlier reload has started shares its proxy with the rest of that reload's config.
  const net::Proxy proxy = next.route.proxy.get();
  running.route.proxy.Rotate(proxy);
  running.gateway.target.route.proxy.Rotate(proxy);
  for (const Source& source : running.sources) source.target.route.proxy.Rotate(proxy);
  if (running.lakebase && next.lakebase && Rotate(*running.lakebase, *next.lakebase)) {
    rotated.insert("lakebase");
  }
  if (running.gateway.has_target() && Rotate(running.gateway.target, next.gateway.target))
    rotated.insert(running.gateway.target.section);
  for (const Source& source : running.sources) {
    const auto fresh = std::ranges::find(next.sources, source.name, &Source::name);
    if (fresh == next.sources.end()) continue;
    if (source.kind == fresh->kind && source.kind->rotate(source, *fresh))
      rotated.insert("sources." + Lower(source.name));
    if (Rotate(source.target, fresh->target)) rotated.insert(source.target.section);
    for (const Source& route : source.routes) {
      const auto same = std::ranges::find(fresh->routes, route.route(), &Source::route);
      if (same != fresh->routes.end() && Rotate(route.target, same->target))
        rotated.insert(route.target.section);
    }
  }
  std::vector<std::string> keys;
  for (const std::string& key : ChangedKeys(running, next)) {
    const std::size_t dot = key.rfind('.');
    if (!rotated.contains(key.substr(0, dot)) || !credentials.contains(key.substr(dot + 1))) {
      keys.push_back(key);
    }
  }
  return keys;
}

ReloadPlan PlanReload(const Config& running, const Config& next,
                      const std::vector<std::string>& keys) {
  const auto changed = [&](const std::string& section) {
    return std::ranges::any_of(
        keys, [&](const std::string& key) { return key.starts_with(section + "."); });
  };
  ReloadPlan plan{.gateway = changed("gateway") || changed(running.gateway.target.section)};
  for (const auto& [one, other] : {std::pair(&running, &next), std::pair(&next, &running)}) {
    for (const Source& source : one->sources) {
      if (changed("sources." + Lower(source.name)) ||
          std::ranges::count(other->sources, source.name, &Source::name) == 0 ||
          std::ranges::any_of(DestinationsOf(source),
                              [&](const Source* to) { return changed(to->target.section); }))
        plan.sources.insert(source.name);
    }
  }
  std::ranges::remove_copy_if(keys, std::back_inserter(plan.needs_restart), AppliesWithoutRestart);
  if (running.lakebase && next.lakebase &&
      running.lakebase->workspace.workspace_url != next.lakebase->workspace.workspace_url)
    plan.needs_restart.emplace_back("lakebase.target");
  return plan;
}

std::set<std::string> SourcesWrittenOtherwise(const Config& running, const Config& next) {
  std::set<std::string> names;
  for (const std::string& key : ChangedKeys(running, next)) {
    const std::vector<std::string_view> parts = Split(key, '.');
    if (parts.size() > 1 && parts[0] == "sources") names.emplace(parts[1]);
  }
  return names;
}

void ApplyReload(const ReloadPlan& plan, const Config& next, Config& running) {
  std::vector<Source> sources = next.sources;
  for (Source& source : sources) {
    // A source that runs on keeps the credentials that later reloads rotate.
    if (!plan.sources.contains(source.name))
      source = *std::ranges::find(running.sources, source.name, &Source::name);
    SetGatewayName(source, running.gateway.name);
  }
  running.sources = std::move(sources);
  running.push = next.push;
  if (plan.gateway) {
    const std::string name = running.gateway.name;
    running.gateway = next.gateway;
    running.gateway.name = name;
  }
  std::erase_if(running.written,
                [](const auto& entry) { return AppliesWithoutRestart(entry.first); });
  std::ranges::copy_if(next.written, std::inserter(running.written, running.written.end()),
                       [](const auto& entry) { return AppliesWithoutRestart(entry.first); });
}

}  // namespace forebay::config
