// Files in a Unity Catalog volume, through the Files API. Paths begin with /Volumes, and need no
// escaping. Calls wait for the network.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "net/http.h"

namespace forebay::remote {

class Volume {
 public:
  // Adds the workspace's address and a token to the request. Any answer is a success.
  using Send = std::function<Result<net::HttpResponse>(net::HttpRequest)>;

  struct Entry {
    std::string name;
    bool is_folder = false;
    std::int64_t bytes = 0;
    std::int64_t modified_at_ms = 0;
  };

  explicit Volume(Send send) : send_(std::move(send)) {}

  // Empty if there is no such folder, and also if there is no such volume.
  Result<std::vector<Entry>> List(const std::string& folder);
  // Fails unless the volume that has this path exists, and may be read.
  Status CheckVolumeOf(const std::string& path);
  // NotFound if there is no such file.
  Result<std::string> Read(const std::string& file);
  // AlreadyExists if there is such a file.
  Status Create(const std::string& file, const std::string& content);
  Status Delete(const std::string& file);

  // Of the bodies of all answers so far.
  std::int64_t bytes_read() const { return bytes_read_; }
  // By the workspace's clock, to within a second. Some call must have had an answer.
  std::int64_t now_ms() const { return told_ms_ + Millis(Now() - told_at_); }

 private:
  Result<std::string> Call(const std::string& path, net::HttpRequest request);

  const Send send_;
  std::int64_t bytes_read_ = 0;
  std::int64_t told_ms_ = 0;
  Instant told_at_;
};

// As catalog.schema.volume.
std::string VolumeOf(const std::string& path);

}  // namespace forebay::remote
