#include "tests/fuzz/targets.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

// A target stops the process when it finds a fault.
TEST(FuzzCorpus, EveryTargetSurvivesItsInputsAndTheirBeginnings) {
  for (const auto& [name, target] : FuzzTargets()) {
    int inputs = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(InProject("tests/fuzz/corpus/" + name))) {
      const std::string input = Slurp(file.path());
      for (std::size_t size = 0; size <= input.size(); ++size) target(input.substr(0, size));
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << name;
  }
}

}  // namespace
}  // namespace forebay::testing
