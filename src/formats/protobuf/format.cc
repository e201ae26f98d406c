#include "formats/protobuf/format.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>

#include "base/text.h"
#include "config/section.h"
#include "formats/protobuf/message_decoder.h"
#include "formats/reader.h"

namespace forebay::formats {
namespace {

namespace pb = google::protobuf;

constexpr const char* kDescriptorKey = "descriptor_file";
constexpr const char* kTypeKey = "message_type";

// The types of a descriptor file, over the well-known ones that the library has.
class MessageTypes {
 public:
  explicit MessageTypes(const std::string& descriptors) {
    // The library would print its own complaints about a file, in its own form.
    [[maybe_unused]] static pb::LogHandler* const silenced = pb::SetLogHandler(nullptr);
    if (!files_.ParseFromString(descriptors)) files_.Clear();
    for (const pb::FileDescriptorProto& file : files_.file()) own_.Add(file);
  }

  // `name` may lack its package, or be empty if the last file has only one type.
  Result<const pb::Descriptor*> Find(const std::string& name) const {
    if (files_.file().empty() || pool_.FindFileByName(files_.file().rbegin()->name()) == nullptr) {
      return Invalid(
          "descriptor_file is not what `protoc --include_imports --descriptor_set_out=FILE` "
          "writes");
    }
    if (const pb::Descriptor* type = pool_.FindMessageTypeByName(name)) return type;
    const pb::FileDescriptor& last = *pool_.FindFileByName(files_.file().rbegin()->name());
    if (name.empty() && last.message_type_count() == 1) return last.message_type(0);
    if (const pb::Descriptor* type = last.FindMessageTypeByName(name)) return type;
    std::vector<std::string> names(last.message_type_count());
    for (int i = 0; i < last.message_type_count(); ++i)
      names[i] = last.message_type(i)->full_name();
    return Invalid("message_type must name the type of a body, such as: " + Join(names, ", "));
  }

 private:
  pb::FileDescriptorSet files_;
  pb::SimpleDescriptorDatabase own_;
  pb::DescriptorPoolDatabase well_known_{*pb::DescriptorPool::generated_pool()};
  pb::MergedDescriptorDatabase all_{&own_, &well_known_};
  pb::DescriptorPool pool_{&all_};
};

void ReadProtobufKeys(config::Section& section, config::FormatOptions& options) {
  if (auto content = section.ReadFileContent(kDescriptorKey))
    options[kDescriptorKey] = *std::move(content);
  section.Read(kTypeKey, options[kTypeKey]);
  if (!options.contains(kDescriptorKey)) {
    if (!section.Has(kDescriptorKey)) section.Mistake(kDescriptorKey, "missing");
    return;
  }
  const MessageTypes types(options[kDescriptorKey]);
  const Result<const pb::Descriptor*> type = types.Find(options[kTypeKey]);
  if (!type.ok())
    return section.Mistake(section.Has(kTypeKey) ? kTypeKey : kDescriptorKey,
                           Message(type.status()));
  options[kTypeKey] = (*type)->full_name();
}

class MessageReader final : public Reader {
 public:
  explicit MessageReader(const config::FormatOptions& options)
      : types_(options.at(kDescriptorKey)), type_(*types_.Find(options.at(kTypeKey)).value()) {}

  Status Read(std::string_view body, const Hints& /*hints*/) override {
    tree_.Clear();
    Status added = decoder_.Add(type_, body);
    if (added.ok()) tree_.Finish();
    if (added.code() != Code::kDataLoss) return added;
    return Fail(Code::kDataLoss, "the body is not a protobuf message of type {}",
                type_.full_name());
  }

  std::size_t size() const override { return 1; }
  Result<const Value*> Get(std::size_t /*document*/) override { return tree_.Get(0); }
  bool is_one_document() const override { return true; }
  std::size_t values() const override { return tree_.values(); }
  std::size_t bytes() const override { return tree_.bytes(); }

 private:
  const MessageTypes types_;
  const pb::Descriptor& type_;
  ValueTree tree_;
  MessageDecoder decoder_{tree_};
};

}  // namespace

config::Format ProtobufFormat() {
  return {.name = "protobuf",
          .keys = {kDescriptorKey, kTypeKey},
          .read_keys = &ReadProtobufKeys,
          .has_nested_records = true,
          .make_reader = [](const config::FormatOptions& options,
                            const config::FieldNames& /*names*/) -> std::unique_ptr<Reader> {
            return std::make_unique<MessageReader>(options);
          },
          .file_keys = {kDescriptorKey}};
}

}  // namespace forebay::formats
