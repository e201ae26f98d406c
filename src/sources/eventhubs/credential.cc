#include "sources/eventhubs/credential.h"

#include "auth/sas.h"

namespace forebay::eventhubs {
namespace {

// A box without a battery boots in 1970.
constexpr Duration kLongerThanAnyClockError = std::chrono::years(100);

}  // namespace

Credential::Credential(const Options& options, const std::stop_token& stop) : options_(options) {
  if (options.entra) entra_.emplace(*options.entra, auth::kEventHubsResource, options.route, stop);
}

Result<auth::Token> Credential::Get(const std::string& audience) {
  if (entra_) return entra_->Get();
  const HubKey key = options_.access.key.get();
  const Duration lifetime = doubt_clock_ ? kLongerThanAnyClockError : options_.token_lifetime;
  const std::int64_t expiry_s = SystemClock().WallMicros() / 1'000'000 + 1 + lifetime / 1s;
  return auth::Token{
      key.signature.empty() ? auth::SignSas(audience, key.name, key.key, expiry_s) : key.signature,
      Now() + options_.token_lifetime * 2 / 3};
}

void Credential::OnRefused() {
  if (entra_) entra_->Forget();
  // The service gives the same error for a wrong key and a slow clock. So attempts alternate
  // between a normal and a long-lived token.
  doubt_clock_ = !doubt_clock_;
}

}  // namespace forebay::eventhubs
