// All that is particular to a kind of source or a format stays in its folder. Only the registry
// names them, and the emulator, which is a program of its own.
#include <regex>

#include "app/registry.h"
#include "base/text.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

struct PlugIn {
  std::string name;
  std::string folder;  // as an #include begins
  std::string title;   // may be empty
};

// These are also words or protocols, so only their use as a kind or a format counts.
const std::set<std::string> kOrdinaryWords = {"http",  "queue", "json",     "text",
                                              "value", "xml",   "protobuf", "files"};

std::vector<PlugIn> PlugIns() {
  std::vector<PlugIn> all;
  for (const sources::Kind& kind : app::Kinds())
    all.push_back({kind.config.name, "sources/" + kind.config.name + "/", Lower(kind.title)});
  for (const auto& entry : std::filesystem::directory_iterator(InProject("src/formats"))) {
    const std::string name = entry.path().filename();
    if (entry.is_directory()) all.push_back({name, "formats/" + name + "/"});
  }
  return all;
}

bool Names(std::string_view as_written, const PlugIn& plug_in) {
  const std::string line = Lower(as_written);
  const auto has = [&](const std::string& text) { return line.find(text) != std::string::npos; };
  if (!kOrdinaryWords.contains(plug_in.name))
    return has(plug_in.name) || (!plug_in.title.empty() && has(plug_in.title));
  const auto uses_namespace = [&](const char* after) {
    return plug_in.folder.starts_with("sources/") &&
           as_written.find(after + plug_in.name + "::") != std::string::npos;
  };
  if (has(plug_in.folder) || uses_namespace(" ") || uses_namespace("(")) return true;
  if (!has('"' + plug_in.name + '"') && !has('\'' + plug_in.name + '\'')) return false;
  static const std::regex compared(
      R"(\b(kind|type|source_type|format)\b[^=;,]*(==|!=|<>| =|",) ["'](\w+)["'])");
  return std::any_of(std::sregex_iterator(line.begin(), line.end(), compared), {},
                     [&](const std::smatch& match) { return match[3] == plug_in.name; });
}

bool MayName(const std::string& file, const PlugIn& plug_in) {
  if (file.starts_with("src/" + plug_in.folder) || file == "src/app/registry.cc" ||
      file.starts_with("src/emulator/"))
    return true;
  // The shared protocols say which services speak them.
  for (const char* ground : {"src/net/", "src/amqp/", "src/auth/"}) {
    if (file.starts_with(ground)) return true;
  }
  // A kind may build on a format, as MQTT does on Sparkplug. It then links that format's library.
  return file.starts_with("src/sources/") && plug_in.folder.starts_with("formats/") &&
         CountOf(Slurp(InProject(file.substr(0, file.rfind('/')) + "/CMakeLists.txt")),
                 "forebay_format_" + plug_in.name) > 0;
}

TEST(Layout, NoKindOrFormatIsNamedOutsideItsFolder) {
  const std::vector<PlugIn> plug_ins = PlugIns();
  const std::filesystem::path root = InProject("");
  int files = 0;
  for (const char* top : {"src", "storage"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root / top)) {
      if (!entry.is_regular_file()) continue;
      ++files;
      const std::string file = entry.path().lexically_relative(root);
      const std::string text = Slurp(entry.path());
      const std::vector<std::string_view> lines = Split(text, '\n');
      for (const PlugIn& plug_in : plug_ins) {
        if (MayName(file, plug_in)) continue;
        for (std::size_t i = 0; i < lines.size(); ++i) {
          if (Names(lines[i], plug_in))
            ADD_FAILURE() << file << ":" << i + 1 << " names " << plug_in.name;
        }
      }
    }
  }
  EXPECT_GT(files, 300);
}

TEST(Layout, TheSearchTellsAKindFromAWord) {
  const PlugIn queue = {"queue", "sources/queue/"};
  for (const char* leak :
       {R"(#include "sources/queue/kind.h")", R"(origin.kind == "queue")",
        R"(answers.at("type") != "queue")", "source_type <> 'queue'", "auto c = queue::client();"})
    EXPECT_TRUE(Names(leak, queue)) << leak;
  for (const char* word : {"// joins the queue", R"(expect("queue", tried))", "std::queue<int> q;"})
    EXPECT_FALSE(Names(word, queue)) << word;
  EXPECT_TRUE(Names("bool is_mqtt;", {"mqtt"}));
  EXPECT_TRUE(Names("only event hubs has", {"eventhubs", "", "event hubs"}));
}

}  // namespace
}  // namespace forebay::testing
