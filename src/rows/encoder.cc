#include "rows/encoder.h"

#include "amqp/message.h"
#include "rows/drift_report.h"
#include "rows/row_maker.h"

namespace forebay::rows {
namespace {

class Encoder final : public relay::RowEncoder {
 public:
  Encoder(const relay::Context& context, const config::Source& source,
          const relay::Catalog* catalog)
      : shape_(source.rows),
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
    return maker_.emplace(shape_, *std::move(layout)).Descriptor();
  }

  bool Outdated() override {
    return catalog_ != nullptr && catalog_->Latest().value_or(columns_) != columns_;
  }

  Status Encode(const storage::Origin& origin, const storage::Event& event,
                std::int64_t received_at_us, Buffer& out) override {
    RETURN_IF_ERROR(maker_->Make(origin, event, received_at_us, out));
    drift_.Add(origin, event.sequence, maker_->drift());
    return Ok();
  }

  std::string Label(const storage::Origin& origin, const storage::Event& event) override {
    if (origin.kind != config::kEventHubsKind) return "";
    const auto offset = amqp::FindAnnotation(event.bytes, amqp::kOffset);
    return offset && offset->type == amqp::Type::kString ? std::string(offset->bytes) : "";
  }

 private:
  const config::RowShape shape_;
  const std::string table_;
  const relay::Catalog* const catalog_;
  relay::Catalog::Columns columns_;
  std::optional<RowMaker> maker_;
  DriftReport drift_;
};

}  // namespace

std::unique_ptr<relay::RowEncoder> MakeEncoder(const relay::Context& context,
                                               const config::Source& source,
                                               const relay::Catalog* catalog) {
  return std::make_unique<Encoder>(context, source, catalog);
}

Result<std::string> Descriptor(const config::RowShape& shape,
                               const std::vector<config::Column>& table) {
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  return RowMaker(shape, std::move(layout)).Descriptor();
}

}  // namespace forebay::rows
