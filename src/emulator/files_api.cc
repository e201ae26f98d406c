#include "emulator/files_api.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "emulator/encoding.h"
#include "emulator/hubs.h"
#include "emulator/json_reply.h"
#include "emulator/queue.h"

namespace forebay::emulator {
namespace {

constexpr std::size_t kMostEntriesInAPage = 1000;

struct FileCall {
  std::string method;
  std::string root;  // of the volume
  std::string path;  // from /Volumes on, with no last slash
  std::map<std::string, std::string> query;
};

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Also makes its parents. False if a file is in the way.
bool MakeFolder(Workspace& workspace, const std::string& root, const std::string& path)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  if (path == root) return true;
  if (workspace.files.contains(path) || !MakeFolder(workspace, root, ParentOf(path))) return false;
  workspace.folders.insert(path);
  return true;
}

std::map<std::string, nlohmann::json> EntriesOf(const Workspace& workspace,
                                                const std::string& folder)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  std::map<std::string, nlohmann::json> entries;
  for (const std::string& path : workspace.folders) {
    if (ParentOf(path) == folder)
      entries[path.substr(folder.size() + 1)] = {{"path", path + "/"}, {"is_directory", true}};
  }
  for (const auto& [path, file] : workspace.files) {
    if (ParentOf(path) != folder) continue;
    entries[path.substr(folder.size() + 1)] = {{"path", path},
                                               {"is_directory", false},
                                               {"file_size", file.content.size()},
                                               {"last_modified", file.modified_at_ms}};
  }
  return entries;
}

net::HttpResponse ListFolder(Workspace& workspace, FileCall& call)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  std::int64_t asked = 0;
  if (call.query.contains("page_size") &&
      (!absl::SimpleAtoi(call.query["page_size"], &asked) || asked < 0))
    return ApiError(400, "BAD_REQUEST", "page_size must not be negative.");
  const std::size_t size =
      std::min({asked == 0 ? kMostEntriesInAPage : static_cast<std::size_t>(asked),
                workspace.entries_in_a_page, kMostEntriesInAPage});
  // The token has characters that a client must escape.
  const std::string mark = "after+/=";
  std::string after = mark;
  if (call.query.contains("page_token")) {
    after = UrlDecode(call.query["page_token"]);
    if (!after.starts_with(mark) || call.query["page_token"].find('+') != std::string::npos)
      return ApiError(400, "BAD_REQUEST", "The page token is not valid.");
  } else if (workspace.first_page_is_empty) {
    return JsonReply(200, {{"next_page_token", mark}});
  }
  ++workspace.counters["listings"];
  nlohmann::json page = nlohmann::json::object();
  std::string last = after.substr(mark.size());
  for (auto& [name, entry] : EntriesOf(workspace, call.path)) {
    if (name <= last) continue;
    if (page["contents"].size() == size) {
      page["next_page_token"] = mark + last;
      break;
    }
    entry["name"] = last = name;
    page["contents"].push_back(entry);
  }
  return JsonReply(200, page);
}

net::HttpResponse AnswerAboutFolder(Workspace& workspace, FileCall& call)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  if (call.method == "PUT") {
    if (MakeFolder(workspace, call.root, call.path)) return {204};
    return ApiError(409, "ALREADY_EXISTS", "A file exists at that path.");
  }
  if (call.path != call.root && !workspace.folders.contains(call.path))
    return ApiError(404, "NOT_FOUND", "The directory being accessed is not found.");
  if (call.method == "GET") return ListFolder(workspace, call);
  if (call.method == "HEAD") return {200};
  if (!EntriesOf(workspace, call.path).empty())
    return ApiError(400, "BAD_REQUEST", "The directory is not empty.");
  workspace.folders.erase(call.path);
  return {204};
}

net::HttpResponse AnswerAboutFile(Workspace& workspace, FileCall& call, const std::string& body)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const auto file = workspace.files.find(call.path);
  if (call.method == "PUT") {
    const bool may_replace = LowerCase(call.query["overwrite"]) != "false";
    if ((file != workspace.files.end() && !may_replace) || call.path == call.root ||
        workspace.folders.contains(call.path) ||
        !MakeFolder(workspace, call.root, ParentOf(call.path)))
      return ApiError(409, "ALREADY_EXISTS", "The file being created already exists.");
    workspace.files[call.path] = {body, WallMillis()};
    return {204};
  }
  if (file == workspace.files.end())
    return ApiError(404, "NOT_FOUND", "The file being accessed is not found.");
  if (call.method == "DELETE") {
    workspace.files.erase(file);
    return {204};
  }
  if (call.method == "GET") ++workspace.counters["downloads"];
  return {200,
          {{"content-type", "application/octet-stream"},
           {"last-modified", HttpDate(file->second.modified_at_ms)}},
          file->second.content};
}

}  // namespace

net::HttpResponse AnswerFiles(Workspace& workspace, const net::HttpRequest& request,
                              bool is_operator) {
  if (workspace.files_status != 0) return ApiError(workspace.files_status, "INJECTED", "");
  const std::size_t mark = std::min(request.url.find('?'), request.url.size());
  const std::vector<std::string> parts =
      Parts(UrlDecode(request.url.substr(kFilesPath.size(), mark - kFilesPath.size())), '/');
  const bool reads = request.method == "GET" || request.method == "HEAD";
  if (parts.empty() || (parts[0] != "files" && parts[0] != "directories") ||
      (!reads && request.method != "PUT" && request.method != "DELETE"))
    return ApiError(404, "ENDPOINT_NOT_FOUND", "No such call.");
  if (parts.size() < 5 || parts[1] != "Volumes" || std::ranges::count(parts, "..") > 0)
    return ApiError(400, "BAD_REQUEST", "Invalid path.");
  const std::string catalog = LowerCase(parts[2]);
  const std::string schema = catalog + "." + LowerCase(parts[3]);
  const std::string volume = schema + "." + LowerCase(parts[4]);
  if (!workspace.volumes.contains(volume))
    return ApiError(404, "NOT_FOUND", "Volume '" + volume + "' does not exist.");
  if (!is_operator && !(workspace.grants.contains("use catalog on " + catalog) &&
                        workspace.grants.contains("use schema on " + schema) &&
                        workspace.grants.contains("read volume on " + volume) &&
                        (reads || workspace.grants.contains("write volume on " + volume))))
    return ApiError(403, "PERMISSION_DENIED", "User does not have the privilege on the volume.");

  FileCall call{
      .method = request.method,
      .root = "/Volumes" + LowerCase(fmt::format("/{}/{}/{}", parts[2], parts[3], parts[4])),
      .query = Pairs(request.url.substr(std::min(mark + 1, request.url.size())))};
  call.path = call.root;
  for (std::size_t i = 5; i < parts.size(); ++i) call.path += "/" + parts[i];
  return parts[0] == "files" ? AnswerAboutFile(workspace, call, request.body)
                             : AnswerAboutFolder(workspace, call);
}

}  // namespace forebay::emulator
