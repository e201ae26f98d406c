#pragma once

#include <cstdlib>

#include "tests/support/basics.h"

namespace forebay::testing {

// NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
inline bool UnderCi() { return std::getenv("CI") != nullptr; }

}  // namespace forebay::testing

// Without the file that shows a vendor's package to be installed, skips the test; under CI, fails
// it.
#define REQUIRE_VENDOR_PACKAGE(path)                                                \
  if (!std::filesystem::exists(::forebay::testing::InProject(path))) {              \
    ASSERT_FALSE(::forebay::testing::UnderCi()) << (path) << " is not installed";   \
    GTEST_SKIP() << "Reason for skipping: " << (path) << " could not be installed"; \
  }
