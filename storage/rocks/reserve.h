// A file that holds some of the volume's space, to be given up when another program has taken the
// rest: deleting needs room too. Thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

namespace rocksdb {
class Env;
}

namespace forebay::storage {

inline const std::string kReserveFile = "reserve";

class Reserve {
 public:
  Reserve(rocksdb::Env& env, const std::filesystem::path& folder, std::int64_t bytes)
      : env_(env), folder_(folder), file_(folder / kReserveFile), bytes_(bytes) {}

  // Gives it up when the volume is nearly full, and takes it again when there is plenty. Returns
  // how much intake may use, which is nothing while the reserve is not in place.
  std::int64_t Tend();
  // Gives it up if the volume is nearly full. False if there is still no room to write.
  bool MakeRoom();

 private:
  std::int64_t Free() const;
  bool Held() const;
  bool Take();

  rocksdb::Env& env_;
  const std::string folder_;
  const std::string file_;
  const std::int64_t bytes_;
  std::mutex mutex_;
};

}  // namespace forebay::storage
