#include "formats/avro/format.h"

#include <algorithm>

#include "base/text.h"
#include "config/section.h"
#include "formats/avro/container.h"
#include "formats/avro/decode.h"
#include "formats/reader.h"

namespace forebay::avro {
namespace {

constexpr const char* kSchemaKey = "schema_file";

void ReadKeys(config::Section& section, config::FormatOptions& options) {
  const std::optional<std::string> content = section.ReadFileContent(kSchemaKey);
  if (!content) return;
  const std::string json(WithoutBom(*content));
  if (const Status parsed = Schema::Parse(json).status(); !parsed.ok())
    return section.Mistake(kSchemaKey, Message(parsed));
  options[kSchemaKey] = json;
}

class DatumReader final : public formats::Reader {
 public:
  explicit DatumReader(const config::FormatOptions& options) {
    if (options.contains(kSchemaKey)) configured_ = Schema::Parse(options.at(kSchemaKey)).value();
  }

  Status Read(std::string_view body, const formats::Hints& /*hints*/) override {
    tree_.Clear();
    is_container_ = Container::Begins(body);
    if (!is_container_ && !configured_)
      return Fail(Code::kDataLoss, "the body is no Avro container, and there is no schema_file");
    RETURN_IF_ERROR(is_container_ ? ReadContainer(body) : Decode(*configured_, body, 1, tree_));
    tree_.Finish();
    return Ok();
  }

  std::size_t size() const override { return tree_.size(); }
  Result<const formats::Value*> Get(std::size_t document) override { return tree_.Get(document); }
  bool is_one_document() const override { return !is_container_; }
  std::size_t values() const override { return tree_.values(); }
  std::size_t bytes() const override { return tree_.bytes() + last_json_.size(); }

 private:
  Status ReadContainer(std::string_view body) {
    ASSIGN_OR_RETURN(Container file, Container::Open(body));
    if (!last_ || last_json_ != file.schema()) {
      Result<std::unique_ptr<Schema>> schema = Schema::Parse(file.schema());
      if (!schema.ok()) return Within("the Avro container's schema", schema.status());
      last_ = *std::move(schema);
      last_json_ = file.schema();
    }
    while (!file.done()) {
      ASSIGN_OR_RETURN(const Container::Block block, file.TakeBlock());
      RETURN_IF_ERROR(Decode(*last_, block.datums, block.count, tree_));
    }
    return Ok();
  }

  std::unique_ptr<Schema> configured_;
  std::unique_ptr<Schema> last_;  // that a container brought
  std::string last_json_;
  formats::ValueTree tree_;
  bool is_container_ = false;
};

Result<config::FormatOptions> Recognise(const config::FormatOptions* configured,
                                        const std::vector<formats::Sampled>& sample) {
  if (configured != nullptr) return *configured;
  if (std::ranges::all_of(sample, Container::Begins, &formats::Sampled::body))
    return config::FormatOptions();
  return formats::OtherFormat();
}

}  // namespace

config::Format Format() {
  return {
      .name = "avro",
      .keys = {kSchemaKey},
      .read_keys = &ReadKeys,
      .has_nested_records = true,
      .make_reader = [](const config::FormatOptions& options, const config::FieldNames& /*names*/)
          -> std::unique_ptr<formats::Reader> { return std::make_unique<DatumReader>(options); },
      .recognise = &Recognise,
      .file_keys = {kSchemaKey}};
}

}  // namespace forebay::avro
