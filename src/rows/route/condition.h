#pragma once

#include <optional>
#include <vector>

#include "config/row_shape.h"
#include "relay/delivery/sink.h"
#include "rows/route/facts.h"
#include "rows/route/field_lookup.h"
#include "rows/route/matcher.h"

namespace forebay::rows {

// The tables that get a record. None means that drop_when has filtered it out.
using Verdict = relay::Tables;

// Tests a source's `drop_when` and the `when` of all its routes together, so that a path which
// several have is followed once.
class Conditions {
 public:
  // `routing` must outlive it.
  explicit Conditions(const config::Routing& routing);

  bool read_body() const { return !subjects_.empty(); }

  // Call it once for each event, before the others.
  void Open(Facts& facts);
  // For conditions that do not read the body.
  Verdict OfEvent();
  Verdict OfRecord(Splitter& splitter, std::size_t record);
  // For a document that has no record. It may be null.
  Verdict OfDocument(Splitter& splitter, const Value* document);
  void FreeScratch();

 private:
  // A path, and what it leads to in the record being tested.
  struct Subject {
    const config::Comparison& entry;  // the first that has it
    FieldLookup lookup;
    std::uint64_t found_in = 0;    // the value of `tested_` when it was last followed
    bool readable = false;         // the record does not give a name of the path twice
    std::optional<Operand> first;  // of what was found
  };
  struct Test {
    const config::Comparison& entry;
    Matcher matcher;
    std::size_t subject = 0;  // if the entry has a path
  };
  struct Condition {
    std::vector<Test> of_facts;
    std::vector<Test> of_paths;
    bool facts_hold = false;
  };

  Condition Compile(const config::Comparisons& entries);
  static bool FactMatches(Test& test, Facts& facts);
  bool PathMatches(Test& test);
  // `find` follows a lookup's path.
  template <typename Find>
  Verdict Decide(const Find& find);

  const config::Routing& routing_;
  std::vector<Subject> subjects_;
  std::optional<Condition> drop_;
  std::vector<Condition> routes_;
  std::uint64_t tested_ = 0;
};

}  // namespace forebay::rows
