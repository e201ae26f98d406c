#include "sources/files/sandbox.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/text.h"

namespace forebay::files {
namespace {

// Each value of each line that sets `key`.
std::vector<std::string> ValuesOf(std::string_view key, const std::string& drop_ins) {
  std::vector<std::string> values;
  for (const std::string_view line : Split(drop_ins, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || Trim(line.substr(0, equals)) != key) continue;
    std::istringstream words{std::string(line.substr(equals + 1))};
    for (std::string word; words >> std::quoted(word);) values.push_back(word);
  }
  return values;
}

bool Lists(std::string_view key, const std::string& folder, const std::string& drop_ins) {
  return std::ranges::any_of(ValuesOf(key, drop_ins), [&](const std::string& value) {
    std::string path = ReplaceAll(value.substr(value.starts_with('-') ? 1 : 0), "%%", "%");
    path = path.substr(0, path.find(':'));
    return path.starts_with('/') && folder.starts_with(path.ends_with('/') ? path : path + "/");
  });
}

// As deploy/forebay.service.in has it, unless a drop-in says otherwise.
std::string Setting(std::string_view key, const std::string& drop_ins) {
  const std::vector<std::string> values = ValuesOf(key, drop_ins);
  const std::string value = values.empty() ? "yes" : Lower(values.back());
  if (value == "false" || value == "off" || value == "0") return "no";
  return value == "true" || value == "on" || value == "1" ? "yes" : value;
}

}  // namespace

std::optional<Obstacle> ObstacleInSandbox(const std::string& folder, bool writes,
                                          const std::string& drop_ins) {
  const auto is_under = [&](std::initializer_list<const char*> tops) {
    return std::ranges::any_of(tops, [&](const char* top) { return folder.starts_with(top); });
  };
  const std::string path =
      ReplaceAll(folder.substr(0, std::max<std::size_t>(1, folder.size() - 1)), "%", "%%");
  // The dash lets the service start while the folder is missing.
  const auto line = [&](const char* key) {
    return path.find(' ') == std::string::npos ? fmt::format("{}=-{}", key, path)
                                               : fmt::format("{}=\"-{}\"", key, path);
  };
  const bool is_bound = Lists("BindPaths", folder, drop_ins) ||
                        (!writes && Lists("BindReadOnlyPaths", folder, drop_ins));
  const std::string bind = line(writes ? "BindPaths" : "BindReadOnlyPaths");
  const std::string home = Setting("ProtectHome", drop_ins);
  if (is_under({"/home/", "/root/", "/run/user/"}) &&
      (home == "yes" || (home == "tmpfs" && !is_bound)))
    return Obstacle{"hides " + folder, "ProtectHome=tmpfs\n" + bind};
  if (is_under({"/tmp/", "/var/tmp/"}) && Setting("PrivateTmp", drop_ins) != "no" && !is_bound)
    return Obstacle{"hides " + folder, bind};
  if (writes && !is_bound && !is_under({"/var/lib/forebay/"}) &&
      !Lists("ReadWritePaths", folder, drop_ins))
    return Obstacle{"does not let it change " + folder, line("ReadWritePaths")};
  return std::nullopt;
}

}  // namespace forebay::files
