#include "cli/last_good.h"

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"

namespace forebay::cli {

Status SaveLastGood(const std::filesystem::path& copy, const LastGood& configs) {
  if (ReadLastGood(copy).value_or(LastGood()) == configs) return Ok();
  nlohmann::json all;
  for (const config::Texts& texts : configs) {
    config::FileContents copies = texts.copies;
    for (auto& [path, content] : copies) content = Base64(content);
    all.push_back(
        {{"file", texts.file}, {"config", texts.config}, {"env", texts.env}, {"copies", copies}});
  }
  // A comment in the .env need not be UTF-8.
  return ReplaceFile(copy, all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

Result<LastGood> ReadLastGood(const std::filesystem::path& copy) try {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(copy, 64 << 20));
  LastGood configs;
  for (const nlohmann::json& texts : nlohmann::json::parse(text)) {
    config::FileContents copies = texts.value("copies", config::FileContents());
    for (auto& [path, content] : copies) content = FromBase64(content).value_or("");
    configs.push_back({texts.at("file").get<std::string>(), texts.at("config"), texts.at("env"),
                       std::nullopt, std::move(copies)});
  }
  return configs;
} catch (const nlohmann::json::exception&) {
  return Fail(Code::kDataLoss, "{} is damaged", copy.string());
}

}  // namespace forebay::cli
