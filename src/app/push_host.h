// What remote::Pushes sees of a running relay.
#pragma once

#include "app/run.h"
#include "app/running_relay.h"
#include "remote/pushes.h"

namespace forebay::app {

class PushHost final : public remote::Pushes::Host {
 public:
  PushHost(RunningRelay& relay, const RunOptions& options) : relay_(relay), options_(options) {}

  const config::Config& config() const override { return relay_.config(); }
  admin::Report Report() override { return relay_.LatestReport(); }
  Result<config::Config> ConfigWith(const std::optional<config::Push>& push) override {
    return options_.config_with_push(push);
  }
  Status Apply(const config::Config& config) override { return relay_.TakePush(config); }
  Status Reassign(const std::string& from, const config::Source& to) override {
    return relay_.Reassign(from, to);
  }
  Status RetryLetters(const std::string& source, std::int64_t since_us) override {
    return relay_.RetryDeadLetters(source, since_us);
  }

 private:
  RunningRelay& relay_;
  const RunOptions& options_;
};

}  // namespace forebay::app
