#include "rows/table/table_fit.h"

#include <algorithm>

#include "base/text.h"
#include "rows/convert/table_types.h"
#include "rows/table/layout.h"
#include "rows/table/sampler.h"
#include "rows/table/table_sql.h"

namespace forebay::rows {
namespace {

using config::Column;

std::string TypeOf(const Column& column) { return SqlType(Column{.type = column.type}); }

// The key that leaves a column out of the rows, or gives it another name.
std::string KeyOfColumn(const config::RowShape& shape, const Column& column) {
  if (FindColumn(shape.schema, column.name) != nullptr) return "`schema`";
  return EqualIgnoringCase(column.name, shape.rescue_column) ? "`rescue_column`" : "`columns`";
}

Misfit TypesDiffer(const config::RowShape& shape, const std::string& alter, const Column& column,
                   const Column& there) {
  const bool converts = Converts(column.type, there.type);
  const std::string add =
      fmt::format("{} ADD COLUMN `{}_2` {};", alter, column.name, TypeOf(column));
  std::string fix = fmt::format("Name it {}_2 in {}, and add that column:\n{}", column.name,
                                KeyOfColumn(shape, column), add);
  if (FindColumn(shape.schema, column.name) != nullptr) {
    const auto field = std::ranges::find(shape.fields, column.name, &config::Field::column);
    fix = fmt::format(
        "To keep the table's type, write schema.{0} = \"{1}\". For the new type, replace that "
        "entry by\n"
        "schema.{0}_2 = \"{2}\" and fields.{0}_2 = \"{3}\", and add that column:\n{4}",
        column.name, Lower(TypeOf(there)), Lower(TypeOf(column)),
        field == shape.fields.end() ? "@." + column.name : FormatJsonPath(field->path), add);
  }
  return {fmt::format("column {} is {} in the table, and {} in the rows{}", column.name,
                      TypeOf(there), TypeOf(column), converts ? "; the table's type applies" : ""),
          fix, !converts};
}

Misfit Lacks(const config::RowShape& shape, const std::string& alter, const Column& column,
             bool rescues) {
  const bool inherited =
      std::ranges::any_of(shape.envelope, [&](const config::EnvelopeColumn& own) {
        return own.inherited && own.column.name == column.name;
      });
  return {
      fmt::format("the table lacks the column {}{}", column.name,
                  inherited ? ", which the route has from its source; its rows go without it" : ""),
      fmt::format(
          "{} ADD COLUMN `{}` {};\n-- `forebay sql --apply` runs that.{}", alter, column.name,
          TypeOf(column),
          inherited ? "" : " Or else take the column out of " + KeyOfColumn(shape, column) + "."),
      !rescues && !inherited};
}

}  // namespace

std::vector<Misfit> FindMisfits(const config::Source& source, const std::vector<Column>& table) {
  const config::RowShape& shape = source.rows;
  const std::vector<Column> sent = DeclaredColumns(shape);
  const std::string alter = "ALTER TABLE " + SqlPath(source.table);
  const bool rescues =
      shape.record_type == config::RecordType::kJson && std::ranges::any_of(table, &Column::rescue);
  std::vector<Misfit> misfits;
  for (const Column& column : sent) {
    const Column* there = FindColumn(table, column.name);
    if (there == nullptr) {
      misfits.push_back(Lacks(shape, alter, column, rescues));
    } else if (there->rescue) {
      misfits.push_back(
          {fmt::format("column {} is tagged zerobus-rescue, so only Zerobus may fill it",
                       column.name),
           fmt::format("{} ALTER COLUMN `{}` UNSET TAGS ('zerobus-rescue');", alter, there->name)});
    } else if (shape.takes_columns_from_table()) {
      continue;
    } else if (there->name != column.name || (TypeOf(*there) != TypeOf(column) &&
                                              EqualIgnoringCase(TypeOf(*there), TypeOf(column)))) {
      misfits.push_back(
          {fmt::format("the table has {} {} and the rows {} {}, which differ in letter case",
                       there->name, TypeOf(*there), column.name, TypeOf(column)),
           "Spell it as the table does, in `schema` or `columns`."});
    } else if (there->unsupported) {
      misfits.push_back(
          {fmt::format("column {} has a type that Zerobus does not take", column.name),
           "Leave it out of `schema`."});
    } else if (TypeOf(*there) != TypeOf(column)) {
      misfits.push_back(TypesDiffer(shape, alter, column, *there));
    }
  }
  for (const Column& column : table) {
    if (shape.takes_columns_from_table() && column.unsupported && column.nullable) {
      misfits.push_back(
          {fmt::format("column {} has a name or type that Zerobus does not take, so it stays NULL",
                       Printable(column.name)),
           "To keep a field of that name, set `rescue_column`.", false});
    }
    if (shape.takes_columns_from_table() || column.nullable ||
        FindColumn(sent, column.name) != nullptr)
      continue;
    misfits.push_back({fmt::format("column {} is NOT NULL, and the rows lack it", column.name),
                       fmt::format("{} ALTER COLUMN `{}` DROP NOT NULL;", alter, column.name)});
  }
  if (std::ranges::none_of(misfits, &Misfit::fatal)) {
    if (const Status laid_out =
            LayOut(WithoutInheritedColumnsThatAreMissing(shape, table), table).status();
        !laid_out.ok())
      misfits.push_back(
          {Message(laid_out),
           fmt::format("Change that column in `schema`, or in the table with {} ALTER COLUMN.",
                       alter)});
  }
  if (shape.reducing && std::ranges::none_of(misfits, &Misfit::fatal)) {
    if (const Status reads = Sampler::Make({}, shape, table).status(); !reads.ok())
      misfits.push_back({Message(reads), "Name another column there, or add it to the table."});
  }
  return misfits;
}

}  // namespace forebay::rows
