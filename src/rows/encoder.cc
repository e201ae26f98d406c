#include "rows/encoder.h"

#include "rows/drift_report.h"
#include "rows/row_maker.h"

namespace forebay::rows {
namespace {

// Rows wait this long for the catalog, and then go unchecked.
constexpr Duration kLongestWaitForColumns = 10s;

class Encoder final : public relay::RowEncoder {
 public:
  Encoder(const relay::Context& context, const EventFormats& formats, const config::Source& source,
          relay::Catalog& catalog)
      : formats_(formats),
        shape_(source.rows),
        table_(source.table),
        clock_(context.clock),
        catalog_(catalog),
        fresh_for_(std::min<Duration>(1min, 2 * source.target.batching.max_retry_pause)),
        drift_(source.full_name(), context.health, context.shared, context.clock,
               !shape_.rescue_column.empty()) {}

  Result<std::optional<std::string>> Prepare() override {
    const relay::Catalog::View view = catalog_.Latest();
    if (shape_.needs_table()) {
      ASSIGN_OR_RETURN(columns_, view.columns);
      if (!columns_) return std::nullopt;
    } else if (!view.current && clock_.Now() >= view.looked_at + fresh_for_) {
      catalog_.Refresh();
    }
    Result<Layout> layout = LayOut(shape_, columns_ ? *columns_ : std::vector<config::Column>());
    if (!layout.ok()) {
      OnRefused();  // the table may be changed to suit the rows
      return Within(table_, layout.status());
    }
    layout_ = *std::move(layout);
    NewMaker();
    return maker_->Descriptor();
  }

  bool Outdated() override {
    return columns_ && catalog_.Latest().columns.value_or(columns_) != columns_;
  }

  void OnRefused() override {
    if (clock_.Now() >= catalog_.Latest().looked_at + fresh_for_ / 6) catalog_.Refresh();
  }

  std::unique_ptr<relay::BatchWriter> NewBatch(std::int64_t expected_bytes) override {
    if (!shape_.needs_table()) FollowCatalog();
    return maker_->NewBatch(std::bind_front(&Encoder::Write, this), expected_bytes);
  }

  std::span<const relay::Fate> Open(const storage::Origin& origin, const storage::Event& event,
                                    bool again) override {
    origin_ = &origin;
    sequence_ = event.sequence;
    if (!again || !fates_) fates_ = maker_->Open(origin, event);
    return *fates_;
  }

  std::string Label(const storage::Origin& origin, const storage::Event& event) override {
    return maker_->Label(origin, event);
  }

 private:
  void NewMaker() {
    fates_.reset();
    maker_.emplace(formats_, shape_, layout_.value(), checked_against_.get())
        .LimitBody(config::kMaxRequestBytes);
  }

  void FollowCatalog() {
    const relay::Catalog::View view = catalog_.Latest();
    const bool overdue =
        view.looking_since && clock_.Now() >= *view.looking_since + kLongestWaitForColumns;
    awaiting_first_look_ = view.columns.ok() && !*view.columns && !overdue;
    checked_until_ = view.looked_at + fresh_for_;
    const relay::Catalog::Columns table = view.current && !overdue ? *view.columns : nullptr;
    if (std::exchange(checked_against_, table) != table) NewMaker();
  }

  static Status Waiting() { return Fail(Code::kUnavailable, "waiting for the table's columns"); }

  Status Write(std::int64_t record, Buffer& out) {
    if (awaiting_first_look_) return Waiting();
    RETURN_IF_ERROR(maker_->Make(record, out));
    if (Status verdict = maker_->TableVerdict(); !verdict.ok()) {
      if (clock_.Now() < checked_until_) return verdict;
      catalog_.Refresh();  // the table may have been changed to suit this row
      return Waiting();
    }
    drift_.Add(*origin_, {sequence_, record}, maker_->drift());
    return Ok();
  }

  const EventFormats& formats_;
  const config::RowShape shape_;
  const std::string table_;
  const Clock& clock_;
  relay::Catalog& catalog_;
  const Duration fresh_for_;                 // columns that were read longer ago may refuse no row
  relay::Catalog::Columns columns_;          // if the rows are laid out by the table
  relay::Catalog::Columns checked_against_;  // otherwise
  Instant checked_until_;
  bool awaiting_first_look_ = false;
  std::optional<Layout> layout_;
  std::optional<RowMaker> maker_;
  // Of the open event.
  const storage::Origin* origin_ = nullptr;
  storage::Sequence sequence_ = 0;
  std::optional<std::span<const relay::Fate>> fates_;

  DriftReport drift_;
};

}  // namespace

std::unique_ptr<relay::RowEncoder> MakeEncoder(const relay::Context& context,
                                               const EventFormats& formats,
                                               const config::Source& source,
                                               relay::Catalog& catalog) {
  return std::make_unique<Encoder>(context, formats, source, catalog);
}

Result<std::string> Descriptor(const config::RowShape& shape,
                               const std::vector<config::Column>& table) {
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  return RowMaker({}, shape, std::move(layout)).Descriptor();
}

}  // namespace forebay::rows
