#include "rows/preview.h"

#include "base/text.h"
#include "rows/row_maker.h"

namespace forebay::rows {

Result<Preview> PreviewRows(const EventFormats& formats, config::RowShape shape,
                            const std::vector<config::Column>& table) {
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  shape.record_type = config::RecordType::kJson;
  return [maker = std::make_shared<RowMaker>(formats, std::move(shape), std::move(layout))](
             const storage::Origin& origin, const storage::Event& event) -> Result<std::string> {
    Buffer row;
    RETURN_IF_ERROR(maker->Make(origin, event, row));
    return std::string(row.view());
  };
}

Preview PreviewEvents(const EventFormats& formats) {
  std::map<std::string, Preview> by_kind;
  for (const auto& [kind, format] : formats)
    by_kind[kind] = *PreviewRows(formats, {kind, format.raw_columns}, {});
  return
      [by_kind](const storage::Origin& origin, const storage::Event& event) -> Result<std::string> {
        if (by_kind.contains(origin.kind)) {
          if (Result<std::string> row = by_kind.at(origin.kind)(origin, event); row.ok())
            return row;
        }
        return fmt::format(R"({{"body":"{}","body_encoding":"base64","unreadable":true}})",
                           Base64(event.bytes));
      };
}

}  // namespace forebay::rows
