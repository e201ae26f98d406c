#include "rows/propose/trial.h"

#include "base/text.h"
#include "formats/json_reader.h"
#include "rows/route/path_walk.h"
#include "rows/table/preview.h"

namespace forebay::rows {
namespace {

class BareBody final : public Envelope {
 public:
  Status Open(std::string_view event) override {
    bytes_ = event;
    return Ok();
  }
  std::optional<Body> body() const override { return Body{bytes_}; }
  Result<Scalar> Get(const config::EnvelopeColumn& /*column*/) override { return Scalar(); }

 private:
  std::string_view bytes_;
};

void NoteRescued(std::string_view row, const std::string& rescue_column, Trial& trial) {
  constexpr std::size_t kMostPaths = 1000;
  if (row.find('"' + rescue_column + "\":") == std::string_view::npos) return;
  formats::JsonReader reader;
  formats::NestedJson json;
  const Value* whole = reader.Read(row).value_or(nullptr);
  std::vector<const Value*> values;
  const std::vector<config::PathStep> steps = {{config::PathStep::Kind::kName, rescue_column},
                                               {config::PathStep::Kind::kEach}};
  if (whole != nullptr) Walk(*whole, steps, json, values).IgnoreError();
  for (const Value* value : values) {
    if (trial.rescued.size() == kMostPaths) return;
    ++trial.rescued[std::string(value->key)];
    if (!formats::IsNotFinite(value->text)) trial.refused_values.emplace(value->key);
  }
}

}  // namespace

std::unique_ptr<Envelope> MakeBareEnvelope(const config::RowShape& /*shape*/) {
  return std::make_unique<BareBody>();
}

std::string Trial::Describe() const {
  constexpr std::size_t kMostListed = 8;
  const auto list = [](std::vector<std::string> parts) {
    if (parts.size() > kMostListed) {
      parts.resize(kMostListed);
      parts.emplace_back("and more");
    }
    return Join(parts, ", ");
  };
  std::vector<std::string> yields;
  yields.reserve(events_by_rows.size());
  for (const auto& [rows, events] : events_by_rows)
    yields.push_back(fmt::format("{} gave {}{}", Counted(events, "event"), Counted(rows, "row"),
                                 events > 1 ? " each" : ""));
  std::vector<std::string> left;
  left.reserve(rescued.size());
  for (const auto& [path, count] : rescued)
    left.push_back(fmt::format("{} ({})", Printable(path.substr(0, 100)), Counted(count, "value")));
  return fmt::format(
      "# Tried on the sample: {}.\n# {}\n", list(yields),
      left.empty() ? "Each value went into a column."
                   : "No column took these, so they go to the rescue column: " + list(left) + ".");
}

Result<Trial> TryMapping(EventFormats formats, const config::RowShape& shape,
                         const std::vector<StoredEvent>& events) {
  formats[""] = {&MakeBareEnvelope};
  ASSIGN_OR_RETURN(const RowPreview preview, PreviewRows(formats, shape, {}));
  Trial trial;
  for (std::size_t i = 0; i < events.size(); ++i) {
    std::int64_t rows = 0;
    Status refusal;
    preview({"", events[i].kind}, {0, events[i].bytes, SystemClock().WallMicros()},
            [&](std::size_t /*record*/, const Result<std::string>& row) {
              ++rows;
              refusal.Update(row.status());
              if (row.ok()) NoteRescued(*row, shape.rescue_column, trial);
            });
    if (rows == 0) refusal = Invalid("it has no record, and so gives no row");
    if (!refusal.ok())
      return Fail(Code::kInvalidArgument, "event {} of the sample: {}", i + 1, Message(refusal));
    ++trial.events_by_rows[rows];
  }
  return trial;
}

}  // namespace forebay::rows
