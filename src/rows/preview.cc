#include "rows/preview.h"

#include "base/text.h"
#include "rows/row_maker.h"

namespace forebay::rows {

Result<Preview> PreviewRows(config::RowShape shape, const std::vector<config::Column>& table) {
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  shape.record_type = config::RecordType::kJson;
  return [maker = std::make_shared<RowMaker>(std::move(shape), std::move(layout))](
             const storage::Origin& origin, const storage::Event& event,
             std::int64_t received_at_us) -> Result<std::string> {
    Buffer row;
    RETURN_IF_ERROR(maker->Make(origin, event, received_at_us, row));
    return std::string(row.view());
  };
}

Preview PreviewEvents() {
  return [by_kind = std::map<std::string, Preview>()](const storage::Origin& origin,
                                                      const storage::Event& event,
                                                      std::int64_t received_at_us) mutable {
    Preview& raw = by_kind[origin.kind];
    if (!raw) raw = *PreviewRows(config::RawShape(origin.kind), {});
    Result<std::string> row = raw(origin, event, received_at_us);
    if (!row.ok()) {
      row = fmt::format(R"({{"body":"{}","body_encoding":"base64","unreadable":true}})",
                        Base64(event.bytes));
    }
    return row;
  };
}

}  // namespace forebay::rows
