// The frame of an object container file. libavro's own reader neither gives the schema's text,
// which has the logical types, nor tells a file that is cut short from a whole one.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::avro {

class Container {
 public:
  struct Block {
    std::int64_t count = 0;
    std::string_view datums;  // lasts until the next block is taken
  };

  static bool Begins(std::string_view bytes) { return bytes.starts_with("Obj\x01"); }
  // Reads the header. `bytes` must outlive the result.
  static Result<Container> Open(std::string_view bytes);

  std::string_view schema() const { return schema_; }
  bool done() const { return rest_.empty(); }
  Result<Block> TakeBlock();

 private:
  Result<std::int64_t> TakeLong();
  Result<std::string_view> TakeBytes(std::int64_t size);
  Result<std::string_view> TakeSizedBytes();
  Result<std::string> Unzipped(std::string_view block) const;

  std::string_view rest_;
  std::string_view schema_;
  std::string_view codec_ = "null";
  std::string_view marker_;
  std::string unzipped_;
  std::size_t room_ = 16 << 20;  // for what the rest of the blocks unzip to
};

}  // namespace forebay::avro
