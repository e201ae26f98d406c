#include "base/json_text.h"
#include "base/text.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {
namespace {

class JsonWriter final : public RecordWriter {
 public:
  void BeginRecord(Buffer& out) override {
    out_ = &out;
    out.Append('{');
  }
  void EndRecord() override { out_->Append('}'); }
  std::size_t bytes() const override { return out_->size(); }
  std::size_t Mark() const override { return out_->size(); }
  void Undo(const Slot& /*slot*/, std::size_t mark) override { out_->Resize(mark); }

  void Text(const Slot& slot, std::string_view text) override { AppendJsonString(text, At(slot)); }
  void Bytes(const Slot& slot, std::string_view bytes) override { Text(slot, Base64(bytes)); }
  void Integer(const Slot& slot, std::int64_t number) override {
    if (slot.kind == Slot::Kind::kBoolean) return At(slot).Append(number != 0 ? "true" : "false");
    AppendInteger(number, At(slot));
  }
  void Real(const Slot& slot, double number) override {
    if (slot.kind == Slot::Kind::kFloat)
      return AppendJsonReal(static_cast<float>(number), At(slot));
    AppendJsonReal(number, At(slot));
  }
  bool RealAsWritten(const Slot& slot, std::string_view digits) override {
    At(slot).Append(digits);
    return true;
  }
  bool Null(const Slot& slot) override {
    At(slot).Append("null");
    return true;
  }

  void Begin(const Slot& slot) override {
    At(slot).Append(slot.kind == Slot::Kind::kArray ? '[' : '{');
  }
  void End(const Slot& slot) override { out_->Append(slot.kind == Slot::Kind::kArray ? ']' : '}'); }
  void BeginEntry(const Slot& map, std::string_view key, std::int64_t /*key_number*/) override {
    Text(map.children.front(), key);
    out_->Append(':');
  }
  void EndEntry() override {}

 private:
  Buffer& At(const Slot& slot) {
    const char last = out_->view().back();
    if (last != '{' && last != '[' && last != ':') out_->Append(',');
    out_->Append(slot.json_key);
    return *out_;
  }

  Buffer* out_ = nullptr;
};

}  // namespace

std::unique_ptr<RecordWriter> MakeJsonWriter() { return std::make_unique<JsonWriter>(); }

}  // namespace forebay::rows
