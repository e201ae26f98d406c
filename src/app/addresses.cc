#include "app/addresses.h"

#include <algorithm>

#include "app/registry.h"
#include "net/url.h"

namespace forebay::app {
namespace {

// Empty if it does not listen. Two kinds cannot share an address: the second fails to open it.
std::string PlaceOf(const config::Source& source) {
  if (!source.listen) return "";
  return source.kind->name + " " + net::HostAndPort(source.listen->host, source.listen->port);
}

std::vector<const config::Source*> SourcesAt(const std::string& place,
                                             const std::vector<config::Source>& all) {
  std::vector<const config::Source*> found;
  for (const config::Source& source : all) {
    if (PlaceOf(source) == place) found.push_back(&source);
  }
  return found;
}

bool StaysOpen(const sources::Listener& listener, const std::vector<const config::Source*>& users) {
  return std::ranges::any_of(users, [&](const auto* user) { return listener.Suits(*user); });
}

}  // namespace

Result<sources::Listener*> Addresses::Open(const config::Source& source,
                                           const std::vector<config::Source>& all) {
  const std::string place = PlaceOf(source);
  if (place.empty()) return nullptr;
  if (!open_.contains(place)) {
    ASSIGN_OR_RETURN(auto listener, KindOf(source).listen(source));
    listener->Expect(SourcesAt(place, all));
    open_[place] = std::move(listener);
  }
  return open_[place].get();
}

void Addresses::Keep(const std::vector<config::Source>& all) {
  std::erase_if(open_, [&](const auto& entry) {
    return !StaysOpen(*entry.second, SourcesAt(entry.first, all));
  });
  for (const auto& [place, listener] : open_) listener->Expect(SourcesAt(place, all));
}

Status Addresses::ReloadCertificates(const std::vector<config::Source>& all) {
  Status status;
  for (const auto& [place, listener] : open_) {
    const auto users = SourcesAt(place, all);
    // The sources at one address all have the same certificate.
    if (StaysOpen(*listener, users)) status.Update(listener->ReloadCertificate(*users.front()));
  }
  return status;
}

}  // namespace forebay::app
