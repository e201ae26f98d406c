#pragma once

#include "base/text.h"
#include "rows/table/preview.h"
#include "sources/http/event.h"
#include "tests/support/config_text.h"
#include "tests/support/process.h"

namespace forebay::testing {

// Each is a row, or ! and the reason why there is none.
inline Strings RowsOf(const rows::RowPreview& preview, const std::string& body,
                      const std::string& content_type = "") {
  Strings rows;
  const std::string event = http::Encode(http::HttpEvent{"run", content_type, body});
  preview({"s", "http"}, {0, event}, [&](std::size_t, const Result<std::string>& row) {
    rows.push_back(row.ok() ? *row : "!" + Message(row.status()));
  });
  return rows;
}

inline Strings RowsOf(const config::RowShape& shape, const std::string& body,
                      const std::string& content_type = "") {
  return RowsOf(Must(rows::PreviewRows(app::EventFormats(), shape, {})), body, content_type);
}

inline Strings RowsOf(const std::string& keys, const std::string& body,
                      const std::string& content_type = "") {
  return RowsOf(Must(SourceWith(kHttpKeys + keys)).rows, body, content_type);
}

// Matches a refusal that has `part` and quotes nothing.
inline auto Bad(const std::string& part) {
  return ::testing::AllOf(::testing::StartsWith("!"), HasSubstr(part), Not(HasSubstr("PRIVATE")));
}

}  // namespace forebay::testing
