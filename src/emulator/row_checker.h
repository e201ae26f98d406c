// Holds each record to its table's columns, as strictly as Zerobus is known or suspected to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "emulator/workspace.h"

namespace forebay::emulator {

class RowChecker {
 public:
  // An empty `descriptor` means records in JSON, which are made from Arrow unless `json`. Any other
  // must suit the columns.
  static Result<std::unique_ptr<RowChecker>> Make(std::vector<Field> columns,
                                                  const std::string& descriptor, bool json,
                                                  bool keep_rows);
  virtual ~RowChecker() = default;

  // A failure has the words of the service's.
  virtual Status Add(const std::string& record, Rows& rows) = 0;
};

}  // namespace forebay::emulator
