#pragma once

#include <optional>
#include <string>

#include "tests/support/basics.h"
#include "tests/support/process.h"

namespace forebay::testing {

inline const std::string kAzuriteProgram = "node_modules/.bin/azurite-queue";
inline const std::string kAzuriteKey =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

// Microsoft's Queue Storage emulator, on loopback and with telemetry off, with a queue "jobs".
class Azurite {
 public:
  Azurite();

  std::string endpoint() const;
  std::string connection_string() const;
  // Runs a command of tests/support/queue.js, which is Microsoft's SDK, and returns its output.
  std::string Sdk(const Strings& arguments) const;
  // Visible or not.
  int Count() const;

 private:
  const Scratch folder_;
  const int port_ = FreePort();
  Process server_;
};

}  // namespace forebay::testing
