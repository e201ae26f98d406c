#include "rows/encoder.h"

#include "rows/drift_report.h"
#include "rows/record_batch.h"
#include "rows/row_maker.h"

namespace forebay::rows {
namespace {

class Encoder final : public relay::RowEncoder {
 public:
  Encoder(const relay::Context& context, const EventFormats& formats, const config::Source& source,
          const relay::Catalog* catalog)
      : formats_(formats),
        shape_(source.rows),
        table_(source.table),
        catalog_(catalog),
        drift_(source.name, context.health, context.shared, context.clock,
               !shape_.rescue_column.empty()) {
    FOREBAY_CHECK(shape_.takes_columns_from_table() == (catalog != nullptr));
  }

  Result<std::optional<std::string>> Prepare() override {
    if (catalog_ != nullptr) {
      ASSIGN_OR_RETURN(columns_, catalog_->Latest());
      if (!columns_) return std::nullopt;
    }
    Result<Layout> layout = LayOut(shape_, columns_ ? *columns_ : std::vector<config::Column>());
    if (!layout.ok()) return Within(table_, layout.status());
    maker_.emplace(formats_, shape_, *std::move(layout)).LimitBody(config::kMaxRequestBytes);
    return maker_->Descriptor();
  }

  bool Outdated() override {
    return catalog_ != nullptr && catalog_->Latest().value_or(columns_) != columns_;
  }

  std::unique_ptr<relay::BatchWriter> NewBatch(std::int64_t expected_bytes) override {
    return MakeRecordBatch(std::bind_front(&Encoder::Write, this), expected_bytes);
  }

  std::string Label(const storage::Origin& origin, const storage::Event& event) override {
    return maker_->Label(origin, event);
  }

 private:
  Status Write(const storage::Origin& origin, const storage::Event& event, Buffer& out) {
    RETURN_IF_ERROR(maker_->Make(origin, event, out));
    drift_.Add(origin, event.sequence, maker_->drift());
    return Ok();
  }

  const EventFormats& formats_;
  const config::RowShape shape_;
  const std::string table_;
  const relay::Catalog* const catalog_;
  relay::Catalog::Columns columns_;
  std::optional<RowMaker> maker_;
  DriftReport drift_;
};

}  // namespace

std::unique_ptr<relay::RowEncoder> MakeEncoder(const relay::Context& context,
                                               const EventFormats& formats,
                                               const config::Source& source,
                                               const relay::Catalog* catalog) {
  return std::make_unique<Encoder>(context, formats, source, catalog);
}

Result<std::string> Descriptor(const config::RowShape& shape,
                               const std::vector<config::Column>& table) {
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  return RowMaker({}, shape, std::move(layout)).Descriptor();
}

}  // namespace forebay::rows
