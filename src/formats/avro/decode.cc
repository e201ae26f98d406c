// libavro reads a datum into any value that has its interface. The library's own values have no
// bound on their number or depth, so it is given one that adds to a ValueTree.
#include "formats/avro/decode.h"

#include <avro.h>

#include <array>
#include <cerrno>
#include <optional>

#include "formats/avro/library_call.h"

namespace forebay::avro {
namespace {

using formats::Value;
using formats::ValueTree;

Status DoesNotFit() {
  return Fail(Code::kDataLoss, "the body is not Avro of this schema, with nothing before or after");
}

// The bytes are an integer in two's complement, with the most significant first.
std::optional<std::string> DecimalText(std::string_view bytes, int scale) {
  __extension__ using Wide = unsigned __int128;
  if (bytes.empty()) return std::nullopt;
  const bool negative = (bytes.front() & 0x80) != 0;
  const char sign_byte = negative ? '\xFF' : '\0';
  while (!bytes.empty() && bytes.front() == sign_byte) bytes.remove_prefix(1);
  if (bytes.size() > sizeof(Wide)) return std::nullopt;
  Wide bits = negative ? ~Wide{0} : 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<unsigned char>(byte);
  if (negative && bits == 0) return std::nullopt;
  std::string digits = fmt::format("{:0{}}", negative ? -bits : bits, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return negative ? "-" + digits : digits;
}

class Datums {
 public:
  explicit Datums(ValueTree& tree) : tree_(tree) {}

  Status Read(avro_reader_t reader, const Type& type) {
    avro_value_t document;
    if (Open(type, 0, {}, &document) == 0 && avro_value_read(reader, &document) == 0) return Ok();
    return failure_.ok() ? DoesNotFit() : failure_;
  }

 private:
  // The value that is being read at one depth. The library calls it `self`.
  struct Place {
    Datums* owner;
    const Type* type;
    std::size_t depth;
  };
  using Interface = const avro_value_iface_t*;

  static const Place& At(const void* self) { return *static_cast<const Place*>(self); }

  int Note(const Status& status) {
    failure_.Update(status);
    return status.ok() ? 0 : EINVAL;
  }

  int Open(const Type& type, std::size_t depth, std::string_view key, avro_value_t* handle) {
    const Result<Value*> added = tree_.Add(depth, key);
    if (!added.ok()) return Note(added.status());
    last_ = *added;
    return Become(type, depth, handle);
  }

  int Become(const Type& type, std::size_t depth, avro_value_t* handle) {
    if (is_avro_record(type.schema) || is_avro_map(type.schema)) last_->kind = Value::Kind::kObject;
    if (is_avro_array(type.schema)) last_->kind = Value::Kind::kArray;
    static const avro_value_iface_t interface = MakeInterface();
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only calls through it.
    *handle = {const_cast<avro_value_iface_t*>(&interface),
               &(places_.at(depth) = {this, &type, depth})};
    return 0;
  }

  static void SetNumber(ValueTree& tree, Value& value, const Type& type, std::int64_t number) {
    using Logical = Type::Logical;
    if (type.logical == Logical::kNone || type.logical == Logical::kDecimal)
      return tree.SetInteger(value, number);
    if (type.logical == Logical::kDate) {
      tree.SetTime(value, std::int64_t{static_cast<std::int32_t>(number)} * 86'400, 0,
                   /*is_utc=*/false);
      value.text = value.text.substr(0, value.text.find('T'));
      return;
    }
    const std::int64_t per_second =
        type.scale == 3 ? 1000 : (type.scale == 6 ? 1'000'000 : 1'000'000'000);
    const bool is_time_of_day = type.logical == Logical::kTimeOfDay;
    if (is_time_of_day && (number < 0 || number / per_second >= 86'400))
      return tree.SetInteger(value, number);
    tree.SetTime(value, number / per_second, number % per_second * (1'000'000'000 / per_second),
                 type.logical == Logical::kInstant);
    if (is_time_of_day) value.text.remove_prefix(value.text.find('T') + 1);
  }

  static int GiveBytes(Interface /*interface*/, void* self, avro_wrapped_buffer_t* buffer) {
    const Place& place = At(self);
    const std::string_view bytes(static_cast<const char*>(buffer->buf), buffer->size);
    ValueTree& tree = place.owner->tree_;
    if (place.type->logical != Type::Logical::kDecimal) {
      tree.SetBytes(*place.owner->last_, bytes);
      return 0;
    }
    const std::optional<std::string> digits = DecimalText(bytes, place.type->scale);
    if (!digits)
      return place.owner->Note(Invalid("it has a decimal that is empty or over 128 bits"));
    tree.SetDigits(*place.owner->last_, *digits);
    return 0;
  }

  static void AddScalars(avro_value_iface_t& all) {
    all.set_null = [](Interface, void*) { return 0; };
    all.set_boolean = [](Interface, void* self, int truth) {
      ValueTree::SetBoolean(*At(self).owner->last_, truth == 1);
      return truth == 0 || truth == 1 ? 0 : EINVAL;
    };
    all.set_long = [](Interface, void* self, std::int64_t number) {
      SetNumber(At(self).owner->tree_, *At(self).owner->last_, *At(self).type, number);
      return 0;
    };
    all.set_int = [](Interface interface, void* self, std::int32_t number) {
      return interface->set_long(interface, self, number);
    };
    all.set_float = [](Interface, void* self, float number) {
      At(self).owner->tree_.SetReal(*At(self).owner->last_, number);
      return 0;
    };
    all.set_double = [](Interface, void* self, double number) {
      At(self).owner->tree_.SetReal(*At(self).owner->last_, number);
      return 0;
    };
    all.set_enum = [](Interface, void* self, int index) {
      const auto [owner, type, depth] = At(self);
      if (index < 0 || index >= std::ssize(type->names)) return EINVAL;
      return owner->Note(owner->tree_.SetText(*owner->last_, type->names[index]));
    };
    // The size counts a NUL that the library has added.
    all.give_string_len = [](Interface, void* self, avro_wrapped_buffer_t* buffer) {
      Datums* owner = At(self).owner;
      return owner->Note(owner->tree_.SetText(
          *owner->last_, {static_cast<const char*>(buffer->buf), buffer->size - 1}));
    };
    all.give_bytes = all.give_fixed = &GiveBytes;
  }

  static avro_value_iface_t MakeInterface() {
    avro_value_iface_t all{};
    AddScalars(all);
    all.reset = [](Interface, void*) { return 0; };
    all.get_type = [](Interface, const void* self) { return avro_typeof(At(self).type->schema); };
    all.get_schema = [](Interface, const void* self) { return At(self).type->schema; };
    all.get_size = [](Interface, const void* self, std::size_t* size) {
      *size = At(self).type->children.size();
      return 0;
    };
    all.get_by_index = [](Interface, const void* self, std::size_t index, avro_value_t* field,
                          const char**) {
      const auto [owner, type, depth] = At(self);
      return owner->Open(*type->children.at(index), depth + 1, type->names.at(index), field);
    };
    all.append = [](Interface, void* self, avro_value_t* item, std::size_t*) {
      const auto [owner, type, depth] = At(self);
      return owner->Open(*type->children.front(), depth + 1, {}, item);
    };
    all.add = [](Interface, void* self, const char* name, avro_value_t* entry, std::size_t*, int*) {
      const auto [owner, type, depth] = At(self);
      Value key;
      if (owner->Note(owner->tree_.SetText(key, name)) != 0) return EINVAL;
      return owner->Open(*type->children.front(), depth + 1, key.text, entry);
    };
    all.set_branch = [](Interface, void* self, int index, avro_value_t* branch) {
      const auto [owner, type, depth] = At(self);
      return owner->Become(*type->children.at(index), depth, branch);
    };
    return all;
  }

  ValueTree& tree_;
  Value* last_ = nullptr;  // that was added
  std::array<Place, formats::kMaxNesting + 1> places_;
  Status failure_;
};

}  // namespace

Status Decode(const Schema& schema, std::string_view bytes, std::int64_t count, ValueTree& tree) {
  constexpr std::size_t kLibrarysOwnBytes = 256;
  std::array<std::byte, 4096> first_bytes;
  std::pmr::monotonic_buffer_resource arena(first_bytes.data(), first_bytes.size());
  const LibraryCall call(arena, bytes.size() + kLibrarysOwnBytes);
  avro_reader_t reader = avro_reader_memory(std::to_address(bytes.begin()), std::ssize(bytes));
  Datums datums(tree);
  for (; count > 0; --count) RETURN_IF_ERROR(datums.Read(reader, schema.root()));
  // A datum does not say what its schema is, so bytes left over are the best sign of a wrong one.
  return avro_skip(reader, 1) != 0 ? Ok() : DoesNotFit();
}

}  // namespace forebay::avro
