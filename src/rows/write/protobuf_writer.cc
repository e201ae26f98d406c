#include <bit>

#include "base/length_prefix.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {
namespace {

using Kind = Slot::Kind;

static_assert(std::endian::native == std::endian::little, "reals are copied as they lie in memory");

class ProtobufWriter final : public RecordWriter {
 public:
  std::string Descriptor(const Slot& row) const override { return DescribeProtobuf(row); }

  void BeginRecord(Buffer& out) override {
    out_ = &out;
    open_prefixes_.clear();
  }
  void EndRecord() override {}
  std::size_t bytes() const override { return out_->size(); }
  std::size_t Mark() const override { return out_->size(); }
  void Undo(const Slot& /*slot*/, std::size_t mark) override {
    out_->Resize(mark);
    while (!open_prefixes_.empty() && open_prefixes_.back() > mark) open_prefixes_.pop_back();
  }

  void Text(const Slot& slot, std::string_view text) override { Bytes(slot, text); }
  void Bytes(const Slot& slot, std::string_view bytes) override {
    Tag(slot, kDelimited);
    AppendVarint(bytes.size(), *out_);
    out_->Append(bytes);
  }
  void Integer(const Slot& slot, std::int64_t number) override {
    Tag(slot, kVarint);
    AppendVarint(number, *out_);
  }
  void Real(const Slot& slot, double number) override {
    const bool single = slot.kind == Kind::kFloat;
    Tag(slot, single ? kFixed32 : kFixed64);
    single ? Fixed(static_cast<float>(number)) : Fixed(number);
  }
  bool Null(const Slot& /*slot*/) override { return false; }

  void Begin(const Slot& slot) override {
    if (slot.kind == Kind::kStruct) OpenMessage(slot);
  }
  void End(const Slot& slot) override {
    if (slot.kind == Kind::kStruct) CloseMessage();
  }
  void BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) override {
    OpenMessage(map);
    const Slot& slot = map.children.front();
    slot.kind == Kind::kString ? Text(slot, key) : Integer(slot, key_number);
  }
  void EndEntry() override { CloseMessage(); }

 private:
  enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

  void Tag(const Slot& slot, WireType type) { AppendVarint(slot.number << 3 | type, *out_); }

  template <typename Number>
  void Fixed(Number number) {
    out_->Append({reinterpret_cast<const char*>(&number), sizeof number});
  }

  void OpenMessage(const Slot& slot) {
    Tag(slot, kDelimited);
    open_prefixes_.push_back(BeginLengthPrefix(*out_));
  }
  void CloseMessage() {
    EndLengthPrefix(*out_, open_prefixes_.back());
    open_prefixes_.pop_back();
  }

  Buffer* out_ = nullptr;
  std::vector<std::size_t> open_prefixes_;
};

}  // namespace

std::unique_ptr<RecordWriter> MakeProtobufWriter() { return std::make_unique<ProtobufWriter>(); }

}  // namespace forebay::rows
