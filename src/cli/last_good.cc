#include "cli/last_good.h"

#include <nlohmann/json.hpp>

#include "base/files.h"

namespace forebay::cli {

Status SaveLastGood(const std::filesystem::path& copy, const config::Texts& texts) {
  if (ReadLastGood(copy).value_or(config::Texts()) == texts) return Ok();
  const nlohmann::json all = {{"file", texts.file}, {"config", texts.config}, {"env", texts.env}};
  // A comment in the .env need not be UTF-8.
  return ReplaceFile(copy, all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

Result<config::Texts> ReadLastGood(const std::filesystem::path& copy) try {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(copy, 16 << 20));
  const nlohmann::json all = nlohmann::json::parse(text);
  return config::Texts{all.at("file").get<std::string>(), all.at("config"), all.at("env")};
} catch (const nlohmann::json::exception&) {
  return Fail(Code::kDataLoss, "{} is damaged", copy.string());
}

}  // namespace forebay::cli
