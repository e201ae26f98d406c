#include "rows/table/encoder.h"

#include <algorithm>
#include <functional>

#include "rows/reduce/window_record.h"
#include "rows/table/drift_report.h"
#include "rows/table/row_maker.h"
#include "rows/table/sampler.h"

namespace forebay::rows {
namespace {

// Rows wait this long for the catalog, and then go unchecked.
constexpr Duration kLongestWaitForColumns = 10s;

constexpr Duration kAskForUnknownColumnsEvery = 10min;
// Zerobus may take this long to heed a new zerobus-rescue tag.
constexpr Duration kRescueTagAppliesWithin = 5min;

using Columns = std::vector<config::Column>;

bool HasRescueColumn(const relay::Catalog::Columns& table) {
  return table && std::ranges::any_of(*table, &config::Column::rescue);
}

class Encoder final : public relay::RowEncoder {
 public:
  Encoder(const relay::Context& context, const EventFormats& formats, const config::Source& source,
          relay::Catalog& catalog)
      : formats_(formats),
        shape_(source.rows),
        table_(source.table),
        own_table_(TableOf(shape_)),
        clock_(context.clock),
        catalog_(catalog),
        fresh_for_(std::min<Duration>(1min, 2 * source.target.batching.max_retry_pause)),
        drift_(source.full_name(), context.health, context.shared, context.clock,
               !shape_.rescue_column.empty()) {
    if (shape_.has_window()) window_record_.emplace(shape_);
  }

  Result<std::optional<std::string>> Prepare() override {
    const relay::Catalog::View view = catalog_.Latest();
    if (shape_.needs_table()) {
      ASSIGN_OR_RETURN(columns_, view.columns);
      if (!columns_) return std::nullopt;
    } else {
      if (stream_fixes_columns() && AwaitsFirstColumns(view)) return std::nullopt;
      if (!view.current && clock_.Now() >= view.looked_at + fresh_for_) catalog_.Refresh();
      columns_ = view.columns.value_or(nullptr);
      link_may_have_been_down_ = !std::exchange(stream_was_used_, false);
    }
    if (const Status made = NewMaker(); !made.ok()) {
      RefreshSoon();  // the table may be changed to suit the rows
      return Within(table_, made);
    }
    return maker_->Descriptor();
  }

  bool Outdated() override {
    const relay::Catalog::Columns latest = catalog_.Latest().columns.value_or(nullptr);
    return stream_fixes_columns() && latest && latest != columns_;
  }

  void OnRefused() override {
    was_refused_ = true;
    refused_since_tag_ = tag_seen_at_.has_value();
    RefreshSoon();
  }

  std::unique_ptr<relay::BatchWriter> NewBatch(std::int64_t expected_bytes) override {
    stream_was_used_ = true;
    LookAgainIfColumnsAreUnknown();
    FollowCatalog();
    return maker_->NewBatch(std::bind_front(&Encoder::Write, this), expected_bytes);
  }

  relay::Tables table() const override { return own_table_; }

  std::span<const relay::Fate> Open(const storage::Origin& origin,
                                    relay::SplitEvent& event) override {
    auto& routed = static_cast<RoutedEvent&>(event);
    origin_ = &origin;
    sequence_ = routed.event().sequence;
    if (sampler_) sampler_->Open(origin, routed);
    return maker_->Open(origin, routed);
  }

  Status Read(std::int64_t record, relay::Sample& sample) override {
    RETURN_IF_ERROR(sampler_->Read(record, sample));
    drift_.Add(*origin_, {sequence_, record}, sampler_->drift());
    return Ok();
  }

  void SetWindow(const relay::WindowRow& window, std::int32_t numbering) override {
    window_ = &window_record_->Of(window, numbering);
  }

  void EndBatch() override {
    maker_->FreeScratch();
    if (sampler_) sampler_->FreeScratch();
  }

  std::string Label(const storage::Origin& origin, const storage::Event& event) override {
    return maker_->Label(origin, event);
  }

 private:
  // Otherwise the rows are JSON by the config's schema, and follow the table from batch to batch.
  bool stream_fixes_columns() const {
    return shape_.needs_table() || shape_.record_type == config::RecordType::kProtobuf;
  }

  bool Overdue(const relay::Catalog::View& view) const {
    return view.looking_since && clock_.Now() >= *view.looking_since + kLongestWaitForColumns;
  }

  bool AwaitsFirstColumns(const relay::Catalog::View& view) const {
    return !view.columns.value_or(nullptr) && view.looking_since && !Overdue(view);
  }

  void RefreshSoon() {
    if (clock_.Now() >= catalog_.Latest().looked_at + fresh_for_ / 6) catalog_.Refresh();
  }

  // After a failure the earlier maker stays.
  Status NewMaker() {
    Columns table = columns_ ? *columns_ : Columns();
    for (config::Column& column : table) column.rescue &= !tag_in_doubt_;
    config::RowShape shape = WithoutInheritedColumnsThatAreMissing(shape_, table);
    // With no catalog to ask, a refusal is the only sign that the table is older than those
    // columns.
    if (!columns_ && was_refused_)
      std::erase_if(shape.envelope, std::mem_fn(&config::EnvelopeColumn::inherited));
    ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
    if (shape.reducing && (!sampler_ || shape.takes_columns_from_table())) {
      ASSIGN_OR_RETURN(sampler_, Sampler::Make(formats_, shape, table));
    }
    // Zerobus judges the rest better than old columns can, but it does not refuse what it misreads.
    const bool checks = columns_ && shape_.record_type != config::RecordType::kArrow &&
                        (checks_rows_ || WouldMisreadAny(layout.row, table));
    maker_.emplace(formats_, shape, std::move(layout), checks ? &table : nullptr, arrivals_)
        .LimitBody(config::kMaxRequestBytes);
    misfit_ = Ok();
    return Ok();
  }

  // True while a refusal may mean that Zerobus does not heed the table's rescue tag yet.
  bool TagInDoubt() {
    if (!HasRescueColumn(columns_) || shape_.takes_columns_from_table()) {
      tag_seen_at_.reset();
      return refused_since_tag_ = false;
    }
    if (!tag_seen_at_) tag_seen_at_ = clock_.Now();
    return refused_since_tag_ && clock_.Now() < *tag_seen_at_ + kRescueTagAppliesWithin;
  }

  // The last look may have failed only because the link was down, and a backlog is about to go.
  void LookAgainIfColumnsAreUnknown() {
    const relay::Catalog::View view = catalog_.Latest();
    const bool due = std::exchange(link_may_have_been_down_, false) ||
                     clock_.Now() >= view.looked_at + kAskForUnknownColumnsEvery;
    if (due && !view.columns.ok()) catalog_.Refresh();
  }

  void FollowCatalog() {
    const relay::Catalog::View view = catalog_.Latest();
    const relay::Catalog::Columns latest = view.columns.value_or(nullptr);
    bool changed = !stream_fixes_columns() && std::exchange(columns_, latest) != latest;
    awaiting_columns_ = AwaitsFirstColumns(view) || (latest && latest != columns_);
    checked_until_ = Overdue(view) ? kNever : view.looked_at + fresh_for_;
    const bool checks_rows = view.current && !Overdue(view);
    changed |= std::exchange(checks_rows_, checks_rows) != checks_rows;
    const bool tag_in_doubt = TagInDoubt();
    changed |= std::exchange(tag_in_doubt_, tag_in_doubt) != tag_in_doubt;
    if (changed) misfit_ = NewMaker();
  }

  static Status Waiting() { return Fail(Code::kUnavailable, "waiting for the table's columns"); }

  Status Write(std::int64_t record, Buffer& out) {
    if (awaiting_columns_) return Waiting();
    Status made = misfit_;
    if (made.ok())
      made =
          window_ != nullptr ? maker_->MakeFrom(*window_, record, out) : maker_->Make(record, out);
    if (made.ok()) made = maker_->TableVerdict();
    if (!misfit_.ok() || maker_->TableWasTooStrict()) {
      if (clock_.Now() >= checked_until_) {
        catalog_.Refresh();  // the table may have been changed to suit this row
        return Waiting();
      }
      if (tag_in_doubt_) {
        return Fail(Code::kFailedPrecondition,
                    "the row needs the rescue column of {}, and Zerobus takes up to five minutes "
                    "to heed a new zerobus-rescue tag",
                    table_);
      }
    }
    if (made.ok() && !sampler_) drift_.Add(*origin_, {sequence_, record}, maker_->drift());
    return made;
  }

  const EventFormats& formats_;
  const config::RowShape shape_;
  const std::string table_;
  const relay::Tables own_table_;
  const Clock& clock_;
  relay::Catalog& catalog_;
  const Duration fresh_for_;         // columns that were read longer ago may refuse no row
  relay::Catalog::Columns columns_;  // that the rows are laid out by; null if they are not known
  bool checks_rows_ = false;         // against `columns_`
  Instant checked_until_;
  bool awaiting_columns_ = false;
  bool stream_was_used_ = false;
  bool link_may_have_been_down_ = false;  // before this stream
  Status misfit_;                         // why no row can be laid out by `columns_`
  std::optional<Instant> tag_seen_at_;
  bool was_refused_ = false;
  bool refused_since_tag_ = false;
  bool tag_in_doubt_ = false;
  const std::shared_ptr<ArrivalWatch> arrivals_ = std::make_shared<ArrivalWatch>();
  std::optional<RowMaker> maker_;
  std::unique_ptr<Sampler> sampler_;  // if the shape reduces
  std::optional<WindowRecord> window_record_;
  const Value* window_ = nullptr;  // the next row's
  // Of the open event.
  const storage::Origin* origin_ = nullptr;
  storage::Sequence sequence_ = 0;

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
  const config::RowShape fitted = WithoutInheritedColumnsThatAreMissing(shape, table);
  ASSIGN_OR_RETURN(Layout layout, LayOut(fitted, table));
  return RowMaker({}, fitted, std::move(layout)).Descriptor();
}

}  // namespace forebay::rows
