#include "zerobus/errors.h"

#include <set>

#include "base/text.h"

namespace forebay::zerobus {
namespace {

constexpr int kTableBlocked = 6006;
// These come with codes that would otherwise be worth retrying.
const std::set<int> kUnusableTable = {1022, 1521, 4024, 4033, 8001};

int ErrorNumber(std::string_view text) {
  constexpr std::string_view kLabel = "Error Code: ";
  const std::size_t at = text.rfind(kLabel);
  if (at == std::string_view::npos) return 0;
  const std::string_view rest = text.substr(at + kLabel.size(), 5);
  return ParseNumber<int>(rest.substr(0, rest.find(','))).value_or(0);
}

std::string_view RefusalHint(std::string_view text) {
  const std::string lower = Lower(text);
  if (lower.find("unrecognized field") != std::string::npos)
    return "it has a column the table lacks";
  if (lower.find("missing") != std::string::npos) return "it lacks a NOT NULL column";
  if (lower.find("invalid type") != std::string::npos ||
      lower.find("invalid digit") != std::string::npos) {
    return "a value does not suit its column's type";
  }
  return "it does not suit the table";
}

// Why Zerobus refused an Arrow schema, by the causes in its ErrorInfo.
std::vector<std::string> SchemaFaults(std::string_view details) {
  std::vector<std::string> faults;
  if (details.find("SCHEMA_VALIDATION_FAILED") == std::string_view::npos) return faults;
  for (const auto& [cause, meaning] :
       {std::pair{"FIELD_NOT_IN_TABLE", "the table lacks one of the columns"},
        {"MISSING_REQUIRED_COLUMN", "the rows lack a NOT NULL column"},
        {"FIELD_OUT_OF_ORDER", "the table has its columns in another order"},
        {"TYPE_INCOMPATIBLE",
         R"(a column has another type, or nests arrays or maps and needs record_type = "json")"},
        {"FIELD_COUNT_MISMATCH", "the table has another number of columns"}}) {
    if (details.find(cause) != std::string_view::npos) faults.emplace_back(meaning);
  }
  return faults;
}

}  // namespace

Ending Explain(Code code, std::string_view text, std::string_view details, const std::string& table,
               bool opened) {
  if (code == Code::kOk) return {Ok()};
  const int number = ErrorNumber(text);
  const std::string said =
      absl::StatusCodeToString(code) + (number == 0 ? "" : fmt::format(", error {}", number));
  if (number == kTableBlocked) {
    return {Fail(Code::kUnavailable, "Zerobus has blocked {} for a while after failures ({})",
                 table, said),
            90s};
  }
  // The table is at fault and no row is, even if the stream had opened.
  if (const std::vector<std::string> faults = SchemaFaults(details); !faults.empty()) {
    return {Fail(Code::kFailedPrecondition,
                 "Zerobus cannot write these Arrow columns to {}: {} ({})", table,
                 Join(faults, "; "), said)};
  }
  if (opened && code == Code::kInvalidArgument) {
    return {Fail(code, "Zerobus refused the row: {} ({})", RefusalHint(text), said)};
  }
  if (opened && code == Code::kOutOfRange) {
    return {Fail(code, "Zerobus refused the row as too large ({})", said)};
  }
  // gRPC gives some of these codes for a broken connection too, but then with no error number.
  const bool too_long =
      code == Code::kResourceExhausted && text.find("metadata size") != std::string_view::npos;
  if (opened &&
      (too_long || (number != 0 && (code == Code::kInternal || code == Code::kUnknown)))) {
    return {Fail(Code::kInternal, "Zerobus failed to take the rows ({})", said)};
  }
  if (code == Code::kInvalidArgument || code == Code::kUnimplemented ||
      kUnusableTable.contains(number)) {
    return {Fail(Code::kFailedPrecondition,
                 "Zerobus cannot write to {} ({}). It must be a managed Delta table with the "
                 "columns that `forebay sql` prints, and no generated column, CHECK constraint "
                 "or catalog commits; check zerobus_endpoint too",
                 table, said)};
  }
  switch (code) {
    case Code::kUnauthenticated:
      return {Fail(code,
                   "Zerobus refused the token ({}); check that zerobus_endpoint and workspace_url "
                   "belong to one workspace",
                   said)};
    case Code::kPermissionDenied:
      return {
          Fail(code, "no right to write to {} ({}); `forebay sql --apply` grants it", table, said)};
    case Code::kNotFound:
      return {
          Fail(code, "there is no table {} ({}); `forebay sql --apply` creates it", table, said)};
    case Code::kFailedPrecondition:
      return {Fail(code, "the workspace is suspended or its quota is spent ({})", said)};
    default:
      break;
  }
  if (text.find("handshake failed") != std::string_view::npos ||
      text.find("not in peer certificate") != std::string_view::npos) {
    return {Fail(Code::kUnauthenticated,
                 "no TLS session with Zerobus: its certificate is not trusted, or the link broke; "
                 "check ca_file, the host name and the clock")};
  }
  return {Fail(Code::kUnavailable, "cannot stream to {} ({})", table, said)};
}

}  // namespace forebay::zerobus
