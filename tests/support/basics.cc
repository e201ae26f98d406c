#include "tests/support/basics.h"

#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

namespace forebay::testing {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "forebay-test-XXXXXX";
  FOREBAY_CHECK(::mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::Write(const std::string& name, const std::string& content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string Slurp(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::int64_t FolderBytes(const std::filesystem::path& folder) {
  std::int64_t total = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::error_code gone;
    const auto size = static_cast<std::int64_t>(file.file_size(gone));
    if (!gone) total += size;
  }
  return total;
}

std::string InProject(const std::string& relative_path) { return SOURCE_DIR "/" + relative_path; }
std::string Program(const std::string& name) { return BIN_DIR "/" + name; }

std::string RandomBytes(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(count / 8 + 1);
  for (std::uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), count};
}

int CountOf(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

bool Eventually(const std::function<bool()>& condition, Duration limit) {
  const Instant deadline = Now() + limit;
  for (Duration pause = 2ms; !condition(); pause = std::min<Duration>(2 * pause, 100ms)) {
    if (Now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace forebay::testing
