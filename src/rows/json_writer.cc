#include "base/json_text.h"
#include "rows/record_writer.h"

namespace forebay::rows {
namespace {

class JsonWriter final : public RecordWriter {
 public:
  void BeginRecord(Buffer& out) override {
    out_ = &out;
    out.Append('{');
  }
  void EndRecord() override { out_->Append('}'); }

  void Text(const Slot& slot, std::string_view text) override { AppendJsonString(text, At(slot)); }
  void Integer(const Slot& slot, std::int64_t number) override { AppendInteger(number, At(slot)); }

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
