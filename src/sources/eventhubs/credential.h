// Makes the tokens of one source, by a key or from Entra ID. It outlives connections. One thread.
#pragma once

#include "auth/entra.h"
#include "sources/eventhubs/options.h"

namespace forebay::eventhubs {

class Credential {
 public:
  // `options` must outlive it. `stop` cuts a wait for Entra ID short.
  explicit Credential(const Options& options, const std::stop_token& stop = {});

  // What $cbs calls its tokens.
  std::string type() const { return entra_ ? "jwt" : "servicebus.windows.net:sastoken"; }
  Result<auth::Token> Get(const std::string& audience);
  void OnRefused();

 private:
  const Options& options_;
  std::optional<auth::Entra> entra_;
  bool doubt_clock_ = false;
};

}  // namespace forebay::eventhubs
