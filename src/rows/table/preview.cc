#include "rows/table/preview.h"

#include "base/text.h"
#include "rows/table/row_maker.h"

namespace forebay::rows {

Result<RowPreview> PreviewRows(const EventFormats& formats, config::RowShape shape,
                               const std::vector<config::Column>& table) {
  shape.record_type = config::RecordType::kJson;
  shape = WithoutInheritedColumnsThatAreMissing(std::move(shape), table);
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  return [maker = std::make_shared<RowMaker>(formats, std::move(shape), std::move(layout))](
             const storage::Origin& origin, const storage::Event& event, const OnRow& visit) {
    const std::span<const relay::Fate> fates = maker->Open(origin, event);
    Buffer row;
    for (std::size_t record = 0; record < fates.size(); ++record) {
      if (fates[record] != relay::Fate::kRow) continue;
      row.Clear();
      const Status made = maker->Make(record, row);
      visit(record, made.ok() ? Result<std::string>(row.view()) : made);
    }
  };
}

EventPreview PreviewEvents(const EventFormats& formats) {
  std::map<std::string, RowPreview> by_kind;
  for (const auto& [kind, format] : formats)
    by_kind[kind] = *PreviewRows(formats, {kind, format.raw_columns}, {});
  return [by_kind](const storage::Origin& origin, const storage::Event& event) {
    std::string raw;
    if (by_kind.contains(origin.kind))
      by_kind.at(origin.kind)(origin, event,
                              [&raw](std::size_t /*record*/, const Result<std::string>& row) {
                                raw = row.value_or("");
                              });
    return !raw.empty()
               ? raw
               : fmt::format(R"({{"body":"{}","body_encoding":"base64","unreadable":true}})",
                             Base64(event.bytes));
  };
}

}  // namespace forebay::rows
