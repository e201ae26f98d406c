#include "remote/volume.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time_text.h"

namespace forebay::remote {
namespace {

const std::string kFilesApi = "/api/2.0/fs/files";
const std::string kFoldersApi = "/api/2.0/fs/directories";
constexpr int kMostPages = 1000;
constexpr std::int64_t kLargestListingBytes = 1 << 20;

Status Explain(int status, const std::string& method, const std::string& path) {
  if (status == 404) return Fail(Code::kNotFound, "there is no {}", path);
  if (status == 409) return Fail(Code::kAlreadyExists, "{} exists", path);
  if (status == 401 || status == 403) {
    return Fail(Code::kPermissionDenied,
                "the workspace refuses access to {}; it needs a valid token, USE CATALOG, USE "
                "SCHEMA and {} on {}",
                path, method == "GET" ? "READ VOLUME" : "WRITE VOLUME", VolumeOf(path));
  }
  const bool may_pass = status == 408 || status == 429 || status >= 500;
  return Fail(may_pass ? Code::kUnavailable : Code::kFailedPrecondition,
              "the workspace answered HTTP {} for {}", status, path);
}

}  // namespace

std::string VolumeOf(const std::string& path) {
  const std::vector<std::string_view> parts = Split(path, '/');
  return fmt::format("{}.{}.{}", parts.at(2), parts.at(3), parts.at(4));
}

Result<std::string> Volume::Call(const std::string& path, net::HttpRequest request) {
  const std::string method = request.method;
  ASSIGN_OR_RETURN(net::HttpResponse response, send_(std::move(request)));
  bytes_read_ += std::ssize(response.body);
  if (const auto date_us = ParseInstant(net::Header(response.headers, "date"))) {
    told_ms_ = *date_us / 1000;
    told_at_ = Now();
  }
  // A gateway's own clock may be years wrong, so nothing can be said to have expired without it.
  if (told_ms_ == 0) return Fail(Code::kUnavailable, "the workspace's answer has no Date");
  if (response.status / 100 != 2) return Explain(response.status, method, path);
  return std::move(response.body);
}

Result<std::vector<Volume::Entry>> Volume::List(const std::string& folder) try {
  std::vector<Entry> entries;
  std::string query;
  const std::int64_t stop_at = bytes_read_ + kLargestListingBytes;
  for (int pages = 0; pages < kMostPages && bytes_read_ < stop_at; ++pages) {
    const Result<std::string> body =
        Call(folder, {"GET", fmt::format("{}{}{}", kFoldersApi, folder, query)});
    if (body.status().code() == Code::kNotFound && pages == 0) return entries;
    RETURN_IF_ERROR(body.status());
    const auto page = nlohmann::json::parse(*body);
    for (const nlohmann::json& entry : page.value("contents", nlohmann::json::array())) {
      entries.push_back({entry.at("name"), entry.value("is_directory", false),
                         entry.value("file_size", std::int64_t{0}),
                         entry.value("last_modified", std::int64_t{0})});
    }
    // A page may be empty although more follow.
    const nlohmann::json token = page.value("next_page_token", nlohmann::json());
    if (token.is_null() || token.get<std::string>().empty()) return entries;
    query = "?page_token=" + PercentEncode(token.get<std::string>());
  }
  return Fail(Code::kFailedPrecondition, "{} has too many files; delete some", folder);
} catch (const nlohmann::json::exception&) {
  return Fail(Code::kUnavailable, "the listing of {} is not what the Files API documents", folder);
}

Status Volume::CheckVolumeOf(const std::string& path) {
  const std::string root = "/Volumes/" + ReplaceAll(VolumeOf(path), ".", "/");
  Status found = Call(root, {"GET", kFoldersApi + root + "?page_size=1"}).status();
  if (found.code() != Code::kNotFound) return found;
  return Fail(Code::kNotFound, "there is no volume {}; `forebay sql --fleet --apply` creates it",
              VolumeOf(path));
}

Result<std::string> Volume::Read(const std::string& file) {
  return Call(file, {"GET", kFilesApi + file});
}

Status Volume::Create(const std::string& file, const std::string& content) {
  return Call(file, {"PUT",
                     kFilesApi + file + "?overwrite=false",
                     {{"content-type", "application/octet-stream"}},
                     content})
      .status();
}

Status Volume::Delete(const std::string& file) {
  return Call(file, {"DELETE", kFilesApi + file}).status();
}

}  // namespace forebay::remote
