#include "rows/table/window_sql.h"

#include <algorithm>

#include "base/text.h"
#include "rows/table/table_sql.h"

namespace forebay::rows {
namespace {

namespace named = config::window_column;

// The quoted names of the columns of a window's row, by what they say.
struct WindowColumns {
  explicit WindowColumns(const config::Source& source) {
    for (const config::EnvelopeColumn& column : source.rows.envelope) {
      using config::Fact;
      const std::string name = SqlName(column.column.name);
      if (column.fact == Fact::kScope || column.fact == Fact::kConstant ||
          (column.fact == Fact::kGatewayName && !source.replayable))
        window.push_back(name);
      if (column.fact == Fact::kPartition) partition = ", " + name;
      if (column.fact == Fact::kSequence) sequence = name;
      if (column.fact == Fact::kRecordIndex) record = name;
      if (column.identity && column.fact == Fact::kOfKind) event += ", " + name;
    }
    for (const std::string& name : source.rows.reducing->key) {
      if (std::ranges::count(window, SqlName(name)) == 0) window.push_back(SqlName(name));
    }
    window.push_back(SqlName(named::kStart));
  }

  std::vector<std::string> window;  // these tell one series and interval from another
  // Of the first sample. Those that may be absent begin with a comma.
  std::string partition;
  std::string sequence;
  std::string record;
  std::string event;
};

std::string MergedValue(const config::RowShape& shape, const std::string& value,
                        const std::string& by_time) {
  const auto column = [&](const char* suffix) { return SqlName(value + suffix); };
  std::string last = fmt::format("max_by({0}, {1}) AS {0}", column(named::kLast), by_time);
  if (FindColumn(shape.schema, value + named::kCount) == nullptr) return last;
  return fmt::format(
      "min({0}) AS {0}, max({1}) AS {1},\n"
      "  CASE WHEN count({2}) = 1 THEN max({2}) ELSE sum({2} * {3}) / nullif(sum({3}), 0) END AS "
      "{2},\n"
      "  {4}, sum({3}) AS {3}",
      column(named::kMin), column(named::kMax), column(named::kMean), column(named::kCount), last);
}

}  // namespace

std::string MergedViewSql(const config::Source& source) {
  const WindowColumns columns(source);
  const std::string last =
      fmt::format("struct({} AS n, {} AS i)", named::kLastSequence, named::kLastRecord);
  const std::string by_time =
      fmt::format("struct({}, {}, {})", named::kLastAt, columns.sequence, columns.record);
  std::vector<std::string> values;
  for (const std::string& value : source.rows.reducing->values)
    values.push_back(MergedValue(source.rows, value, by_time));
  return fmt::format(
      "-- A row has all samples of its window from its own identity to its last_ columns. So one "
      "that\n"
      "-- lies within another, as after a replay, adds nothing.\n"
      "CREATE OR REPLACE VIEW {0}_merged AS\n"
      "SELECT {1},\n"
      "  sum({2}) AS {2},\n"
      "  {3},\n"
      "  max({4}) AS {4}\n"
      "FROM (\n"
      "  SELECT *, max({5}) OVER (\n"
      "    PARTITION BY {1}{6}, {7} IS NULL\n"
      "    ORDER BY {8}, {9} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS forebay_covered\n"
      "  FROM (\n"
      "    SELECT *, row_number() OVER (\n"
      "      PARTITION BY {1}{6}{10}, {8}, {9}\n"
      "      ORDER BY {2} DESC) AS forebay_copy\n"
      "    FROM {0}\n"
      "  ) AS numbered\n"
      "  WHERE forebay_copy = 1\n"
      ") AS placed\n"
      "WHERE {7} IS NULL OR forebay_covered IS NULL OR {5} > forebay_covered\n"
      "GROUP BY {1};\n",
      SqlPath(source.table), Join(columns.window, ", "), named::kSamples, Join(values, ",\n  "),
      named::kLastAt, last, columns.partition, named::kLastSequence, columns.sequence,
      columns.record, columns.event);
}

}  // namespace forebay::rows
