#include "config/reload.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::config {
namespace {

// A credential must never go to a service other than the one that it was given for.
bool Rotate(const Target& running, const Target& next) {
  if (running.workspace_url != next.workspace_url || !config::Rotate(running.entra, next.entra))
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
  running.route.proxy.Rotate(next.route.proxy.get());
  if (running.lakebase && next.lakebase && Rotate(*running.lakebase, *next.lakebase)) {
    rotated.insert("lakebase");
  }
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
  decltype(Config::written) changed;
  std::ranges::set_symmetric_difference(running.written, next.written,
                                        std::inserter(changed, changed.end()));
  std::vector<std::string> keys;
  for (const auto& [key, digest] : changed) {
    const std::size_t dot = key.rfind('.');
    if (!rotated.contains(key.substr(0, dot)) || !credentials.contains(key.substr(dot + 1))) {
      keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace forebay::config
