// The addresses that sources listen on. They belong to the app rather than to a source, so that
// senders keep their connections while a reload replaces the source. For one thread.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sources/listener.h"

namespace forebay::app {

class Addresses {
 public:
  // The listener for `source`, which is one of `all`, opened if need be. Null if the source does
  // not listen. It stays valid until a call of Keep that lacks the source.
  Result<sources::Listener*> Open(const config::Source& source,
                                  const std::vector<config::Source>& all);
  // Closes each address that none of `all` can use as it is. Sources that have changed or left the
  // config must have been destroyed.
  void Keep(const std::vector<config::Source>& all);
  // Reads again the certificate of each address that would stay open for `all`.
  Status ReloadCertificates(const std::vector<config::Source>& all);

 private:
  std::map<std::string, std::unique_ptr<sources::Listener>> open_;  // by kind and address
};

}  // namespace forebay::app
