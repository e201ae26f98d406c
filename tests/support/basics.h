// What nearly every test uses.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "tests/support/manual_clock.h"

namespace forebay::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Removed, with all in it, when destroyed.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

// Empty if there is no such file.
std::string Slurp(const std::string& path);
std::int64_t FolderBytes(const std::filesystem::path& folder);
std::string InProject(const std::string& relative_path);
std::string Program(const std::string& name);
std::string RandomBytes(std::size_t count, std::uint64_t seed);
int CountOf(const std::string& text, const std::string& part);

// Polls until `condition` holds. The limit only turns a hang into a failure.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition, Duration limit = 60s);

template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

}  // namespace forebay::testing

#define ASSERT_OK(status) ASSERT_EQ(status, ::forebay::Ok())
#define AWAIT(...) ASSERT_TRUE(::forebay::testing::Eventually([&] { return __VA_ARGS__; }))
