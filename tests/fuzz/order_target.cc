#include "base/text.h"
#include "config/secrets.h"
#include "remote/allowed.h"
#include "remote/order.h"
#include "tests/fuzz/targets.h"

namespace forebay::testing {

// The first line is a file's name, and the rest is its content.
void OrderFile(std::string_view bytes) {
  static const auto key = remote::SigningKey::Generate();
  static const config::Gateway gateway{.control_folder = "/Volumes/c/s/v",
                                       .control_keys = {key.PublicKey()}};
  const std::string_view file_name = Split(bytes, '\n').front();
  const std::string content(bytes.substr(std::min(bytes.size(), file_name.size() + 1)));
  FOREBAY_CHECK(IsWord(remote::GatewayAddress(std::string(file_name)).substr(9), "_-.~"));
  config::CheckHasNoSecret({.text = content}, {}).IgnoreError();
  const std::vector<std::string_view> words = Split(content, ' ');
  if (const auto allowed = remote::Allow({words.begin(), words.end()}); allowed.ok()) {
    for (const std::string& word : allowed->arguments)
      FOREBAY_CHECK(!word.starts_with("-c") && !word.starts_with("--config"));
  }
  if (const auto name = remote::OrderName::Parse(file_name))
    FOREBAY_CHECK(!remote::Unseal({"all", *name}, content, gateway).ok());
}

}  // namespace forebay::testing
