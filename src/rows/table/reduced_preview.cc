#include "rows/table/reduced_preview.h"

#include "relay/reduce/change_filter.h"
#include "relay/reduce/window_plan.h"
#include "rows/reduce/window_record.h"
#include "rows/table/sampler.h"

namespace forebay::rows {
namespace {

class PreviewParts : public ReducedPreview {
 public:
  PreviewParts(const EventFormats& formats, const config::RowShape& shape, Layout layout,
               std::unique_ptr<Sampler> sampler)
      : sampler_(std::move(sampler)), maker_(formats, shape, std::move(layout)) {}

  void Add(const storage::Origin& origin, const storage::Event& event, const OnRow& visit) final {
    sampler_->Open(origin, event);
    const std::span<const relay::Fate> fates = maker_.Open(origin, event);
    for (std::size_t record = 0; record < fates.size(); ++record) {
      if (fates[record] != relay::Fate::kRow) continue;
      const Status read = sampler_->Read(record, sample_);
      read.ok() ? Take({event.sequence, static_cast<std::int64_t>(record)}, visit)
                : visit(record, read);
    }
  }

 protected:
  virtual void Take(relay::RecordId id, const OnRow& visit) = 0;

  RowMaker& maker() { return maker_; }
  const relay::Sample& sample() const { return sample_; }

 private:
  const std::unique_ptr<Sampler> sampler_;
  RowMaker maker_;
  relay::Sample sample_;
};

Result<std::string> TextOf(const Status& made, const Buffer& row) {
  return made.ok() ? Result<std::string>(row.view()) : made;
}

class ChangePreview final : public PreviewParts {
 public:
  ChangePreview(const EventFormats& formats, const config::RowShape& shape, Layout layout,
                std::unique_ptr<Sampler> sampler)
      : PreviewParts(formats, shape, std::move(layout), std::move(sampler)),
        filter_(*shape.reducing) {}

  void End(const OnRow& /*visit*/) override { filter_.Reset({}); }

 private:
  void Take(relay::RecordId id, const OnRow& visit) override {
    filter_.TakeChanges();
    if (filter_.LeavesOut(sample(), lane_, id)) return;
    Buffer row;
    const Status made = maker().Make(id.record, row);
    if (made.ok()) filter_.OnSent(sample(), lane_, id);
    visit(id.record, TextOf(made, row));
  }

  const storage::Lane lane_{.id = 1};
  relay::ChangeFilter filter_;
};

// A window's first event has gone by the time that it closes. So the columns that come from that
// event are made first, and joined with the rest.
class WindowPreview final : public PreviewParts {
 public:
  WindowPreview(const EventFormats& formats, const config::RowShape& shape, Layout layout,
                std::unique_ptr<Sampler> sampler)
      : PreviewParts(formats, shape, std::move(layout), std::move(sampler)),
        rules_(*shape.reducing->window),
        max_series_(shape.reducing->max_series),
        record_(shape),
        totals_(formats, {.schema = shape.schema}, {Slot(shape.schema), shape.schema.size()}) {}

  void End(const OnRow& visit) override {
    plan_->CloseAll();
    Flush({storage::kLastPossible}, visit);
    plan_.emplace(rules_, std::vector<relay::WindowMark>());
  }

 private:
  static constexpr std::size_t kSpareWindows = 20'000;
  struct First {
    relay::RecordId id;
    Result<std::string> identity;  // as a JSON object
    std::optional<relay::WindowRow> alone;
  };

  void Take(relay::RecordId id, const OnRow& visit) override {
    Flush(id, visit);
    plan_->Add(id, sample(), {}, {}, plan_->series() < max_series_);
    const relay::WindowPlan::Entry* entry = plan_->RowAt(id);
    if (entry == nullptr) return;
    Buffer identity;
    const Status made = maker().MakeFrom({Value::Kind::kObject}, id.record, identity);
    First& first = firsts_.emplace_back(First{id, TextOf(made, identity)});
    if (entry->kind == relay::WindowPlan::Entry::Kind::kWindow) return;
    first.alone = relay::WindowRow::Around(sample(), Micros(rules_.every));
    first.alone->Add(sample(), id);
  }

  void Flush(relay::RecordId unread, const OnRow& visit) {
    plan_->Close(unread, Instant::min(), kSpareWindows);
    plan_->TakeMarks();
    const relay::RecordId open = plan_->first_open().value_or(unread);
    for (; !firsts_.empty() && firsts_.front().id < open; firsts_.pop_front())
      visit(firsts_.front().id.record, RowOf(firsts_.front()));
    plan_->DropBefore(open);
  }

  Result<std::string> RowOf(const First& first) {
    RETURN_IF_ERROR(first.identity.status());
    Buffer row;
    RETURN_IF_ERROR(totals_.MakeFrom(
        record_.Of(first.alone ? *first.alone : plan_->RowAt(first.id)->row), 0, row));
    return fmt::format("{},{}", row.view().substr(0, row.size() - 1), first.identity->substr(1));
  }

  const config::Window rules_;
  const std::size_t max_series_;
  WindowRecord record_;
  RowMaker totals_;
  std::optional<relay::WindowPlan> plan_{std::in_place, rules_, std::vector<relay::WindowMark>()};
  std::deque<First> firsts_;
};

}  // namespace

Result<std::unique_ptr<ReducedPreview>> ReducedPreview::Make(
    const EventFormats& formats, config::RowShape shape, const std::vector<config::Column>& table) {
  shape.record_type = config::RecordType::kJson;
  shape = WithoutInheritedColumnsThatAreMissing(std::move(shape), table);
  ASSIGN_OR_RETURN(Layout layout, LayOut(shape, table));
  ASSIGN_OR_RETURN(std::unique_ptr<Sampler> sampler, Sampler::Make(formats, shape, table));
  if (shape.has_window())
    return std::make_unique<WindowPreview>(formats, shape, std::move(layout), std::move(sampler));
  return std::make_unique<ChangePreview>(formats, shape, std::move(layout), std::move(sampler));
}

}  // namespace forebay::rows
