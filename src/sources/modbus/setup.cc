#include "sources/modbus/setup.h"

#include <fstream>

namespace forebay::modbus {
namespace {

// The examples are comments, since an address that was never meant would give wrong values.
constexpr std::string_view kEmptyTagsFile =
    R"(tag,unit,holding,input,coil,discrete,type,order,bit,registers,scale,offset,poll_interval_ms
# A line for each tag. 40101 in a manual is usually holding 100.
# volts,1,100,,,,float32,abcd,,,,,
# temperature,1,,8,,,int16,,,,0.1,,
# running,1,,,0,,,,,,,,
)";

std::string SectionText(const sources::Answers& answers) {
  return answers.Line("endpoint", "endpoint") + answers.Line("tags_file", "tags-file") +
         "poll_interval_ms = 1000\n";
}

// A device cannot list its tags, so the user copies them from its manual.
Result<std::string> ProvideTagsFile(const sources::Visit& visit, sources::Answers& answers) {
  const std::filesystem::path file = visit.folder / answers.Of("tags-file");
  std::error_code ignored;
  if (std::filesystem::exists(std::filesystem::symlink_status(file, ignored))) return "";
  if (!(std::ofstream(file) << kEmptyTagsFile << std::flush))
    return Fail(Code::kFailedPrecondition, "cannot write {}", file.string());
  return fmt::format("List the tags in {}. `forebay check` then shows their values.\n",
                     file.string());
}

}  // namespace

sources::Setup MakeSetup() {
  return {.questions = {{"endpoint", "endpoint",
                         "The device, as tcp://HOST, rtu+tcp://HOST:PORT or "
                         "rtu:///dev/ttyUSB0?baud=9600&parity=even",
                         "tcp://127.0.0.1:502"},
                        {"tags-file", "tags_file", "The CSV file that lists the tags", "tags.csv"}},
          .config_text = &SectionText,
          .visit = &ProvideTagsFile};
}

}  // namespace forebay::modbus
