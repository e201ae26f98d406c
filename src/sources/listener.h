#pragma once

#include <vector>

#include "config/config.h"

namespace forebay::sources {

// An open address, which the sources of one kind share. The app owns it, and keeps it open while a
// reload replaces those sources. Its methods are for the thread that starts sources.
class Listener {
 public:
  virtual ~Listener() = default;
  // False if `source`, which is of its kind and address, needs it opened in another way.
  virtual bool Suits(const config::Source& source) const = 0;
  // These are now the config's sources at this address. While one is not running, its senders are
  // asked to try again.
  virtual void Expect(const std::vector<const config::Source*>& sources) = 0;
  // `source` must suit it. A failure leaves the old certificate in use.
  virtual Status ReloadCertificate(const config::Source& source) = 0;
};

}  // namespace forebay::sources
