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
    window.insert(window.end(), {SqlName(named::kStart), SqlName(named::kSeconds)});
    if (!source.replayable) numbering = ", " + SqlName(named::kNumbering);
  }

  std::vector<std::string> window;  // these tell one series and interval from another
  // Of the first sample. Those that may be absent begin with a comma.
  std::string partition;
  std::string numbering;
  std::string sequence;
  std::string record;
  std::string event;
};

// NULL if two of the window's rows share an unknown number of samples.
std::string IfExact(const std::string& total) {
  return fmt::format("CASE WHEN NOT any(forebay_overlaps) THEN {} END", total);
}

std::string MergedValue(const config::RowShape& shape, const std::string& value,
                        const std::string& by_time) {
  const auto column = [&](const char* suffix) { return SqlName(value + suffix); };
  std::string last = fmt::format("max_by({0}, {1}) AS {0}", column(named::kLast), by_time);
  if (FindColumn(shape.schema, value + named::kCount) == nullptr) return last;
  const std::string mean = fmt::format(
      "CASE WHEN count({0}) = 1 THEN max({0}) ELSE sum({0} * {1}) / nullif(sum({1}), 0) END",
      column(named::kMean), column(named::kCount));
  return fmt::format("min({0}) AS {0}, max({1}) AS {1},\n  {2} AS {3},\n  {4},\n  {5} AS {6}",
                     column(named::kMin), column(named::kMax), IfExact(mean), column(named::kMean),
                     last, IfExact(fmt::format("sum({})", column(named::kCount))),
                     column(named::kCount));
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
      R"(-- A row has all samples of its window from its own identity to its last_ columns. So one that
-- lies within another, as after a replay, adds nothing.
CREATE OR REPLACE VIEW {table}_merged AS
SELECT {window},
  {total} AS {samples},
  {values},
  max({last_at}) AS {last_at}
FROM (
  SELECT *, {last_sequence} IS NOT NULL AND forebay_covered IS NOT NULL
    AND struct({sequence} AS n, {record} AS i) <= forebay_covered AS forebay_overlaps
  FROM (
    SELECT *, max({last}) OVER (
      PARTITION BY {window}{partition}{numbering}, {last_sequence} IS NULL
      ORDER BY {sequence}, {record} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS forebay_covered
    FROM (
      SELECT *, row_number() OVER (
        PARTITION BY {window}{partition}{event}, {sequence}, {record}
        ORDER BY {samples} DESC, {last_sequence} NULLS FIRST) AS forebay_copy
      FROM {table}
    ) AS numbered
    WHERE forebay_copy = 1
  ) AS placed
  WHERE {last_sequence} IS NULL OR forebay_covered IS NULL OR {last} > forebay_covered
) AS counted
GROUP BY {window};
)",
      fmt::arg("table", SqlPath(source.table)), fmt::arg("window", Join(columns.window, ", ")),
      fmt::arg("total", IfExact(fmt::format("sum({})", named::kSamples))),
      fmt::arg("samples", named::kSamples), fmt::arg("values", Join(values, ",\n  ")),
      fmt::arg("last_at", named::kLastAt), fmt::arg("last", last),
      fmt::arg("last_sequence", named::kLastSequence), fmt::arg("partition", columns.partition),
      fmt::arg("numbering", columns.numbering), fmt::arg("sequence", columns.sequence),
      fmt::arg("record", columns.record), fmt::arg("event", columns.event));
}

}  // namespace forebay::rows
