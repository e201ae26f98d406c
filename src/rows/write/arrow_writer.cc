// Writes rows into Arrow's columns, and is the batch writer for them.
#include <algorithm>

#include "base/text.h"
#include "rows/write/arrow_ipc.h"
#include "rows/write/record_batch.h"
#include "rows/write/record_writer.h"
#include "rows/write/variant.h"

namespace forebay::rows {
namespace {

using Kind = Slot::Kind;

class ArrowWriter final : public RecordWriter {
 public:
  ArrowWriter(const Slot& row, const std::vector<config::Column>& table)
      : row_({.type = {.kind = Kind::kStruct, .children = table}}) {
    Match(row, row_, nullptr);
  }

  std::string Descriptor(const Slot& /*row*/) const override { return ArrowSchemaMessage(row_); }
  std::unique_ptr<relay::BatchWriter> NewBatch(WriteRecord write,
                                               std::int64_t /*expected_bytes*/) override {
    row_.Truncate(0);
    return std::make_unique<Batch>(row_, std::move(write));
  }

  void BeginRecord(Buffer& /*out*/) override { open_entries_.clear(); }
  void EndRecord() override { row_.EndContainer(); }
  std::size_t bytes() const override { return row_.bytes(); }
  std::size_t Mark() const override { return open_entries_.size(); }
  void Undo(const Slot& slot, std::size_t mark) override {
    open_entries_.resize(mark);
    ColumnOf(slot).Truncate(places_[slot.index].parent->length());
  }

  void Text(const Slot& slot, std::string_view text) override { ColumnOf(slot).AddBytes(text); }
  void Bytes(const Slot& slot, std::string_view bytes) override { ColumnOf(slot).AddBytes(bytes); }
  void Integer(const Slot& slot, std::int64_t number) override { ColumnOf(slot).AddFixed(&number); }
  void Real(const Slot& slot, double number) override {
    if (slot.kind == Kind::kDouble) return ColumnOf(slot).AddFixed(&number);
    const auto single = static_cast<float>(number);
    ColumnOf(slot).AddFixed(&single);
  }
  Result<bool> Variant(const Slot& slot, const Value& value) override {
    ArrowColumn& column = ColumnOf(slot);
    if (column.kind != Kind::kVariant) return false;
    ASSIGN_OR_RETURN(const rows::Variant variant, ToVariant(value));
    column.children[0].AddBytes(variant.metadata);
    column.children[1].AddBytes(variant.value);
    column.EndContainer();
    return true;
  }
  bool Null(const Slot& slot) override {
    ColumnOf(slot).AddAbsent();
    return true;
  }

  void Begin(const Slot& /*slot*/) override {}
  void End(const Slot& slot) override { ColumnOf(slot).EndContainer(); }
  void BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) override {
    const Slot& slot = map.children.front();
    slot.kind == Kind::kString ? Text(slot, key) : Integer(slot, key_number);
    open_entries_.push_back(ColumnOf(map).children.data());
  }
  void EndEntry() override {
    open_entries_.back()->EndContainer();
    open_entries_.pop_back();
  }

 private:
  struct Place {
    ArrowColumn* column = nullptr;
    const ArrowColumn* parent = nullptr;
  };

  class Batch final : public relay::BatchWriter {
   public:
    Batch(ArrowColumn& row, WriteRecord write) : row_(row), write_(std::move(write)) {}

    Status Add(std::int64_t record) override {
      const std::int64_t before = rows();
      bytes_before_last_ = bytes_;
      Status status = write_(record, unused_);
      bytes_ = static_cast<std::int64_t>(row_.bytes());
      status.Update(CheckRowSize(bytes_ - bytes_before_last_));
      if (!status.ok()) TruncateTo(before);
      return status;
    }
    void RemoveLast() override { TruncateTo(rows() - 1); }
    std::int64_t rows() const override { return row_.length(); }
    std::int64_t bytes() const override { return bytes_; }
    Buffer Finish() override {
      Buffer message = ArrowFlightData(row_);
      row_.Truncate(0);
      return message;
    }

   private:
    void TruncateTo(std::int64_t count) {
      row_.Truncate(count);
      bytes_ = bytes_before_last_;
    }

    ArrowColumn& row_;
    const WriteRecord write_;
    Buffer unused_;
    std::int64_t bytes_ = 0;
    std::int64_t bytes_before_last_ = 0;
  };

  // The layout has seen to it that the table has each slot, with a type that is written alike.
  void Match(const Slot& slot, ArrowColumn& column, const ArrowColumn* parent) {
    places_.resize(std::max(places_.size(), slot.index + 1));
    places_[slot.index] = {&column, parent};
    ArrowColumn& holder = slot.kind == Kind::kMap ? column.children[0] : column;
    for (std::size_t i = 0; i < slot.children.size(); ++i) {
      const Slot& child = slot.children[i];
      const auto same = [&](const ArrowColumn& other) {
        return EqualIgnoringCase(other.name, child.name);
      };
      Match(child,
            slot.kind == Kind::kStruct ? *std::ranges::find_if(holder.children, same)
                                       : holder.children[i],
            &holder);
    }
  }

  ArrowColumn& ColumnOf(const Slot& slot) { return *places_[slot.index].column; }

  ArrowColumn row_;
  std::vector<Place> places_;  // by the slot's index
  std::vector<ArrowColumn*> open_entries_;
};

}  // namespace

std::unique_ptr<RecordWriter> MakeArrowWriter(const Slot& row,
                                              const std::vector<config::Column>& table) {
  return std::make_unique<ArrowWriter>(row, table);
}

}  // namespace forebay::rows
