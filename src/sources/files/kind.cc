#include "sources/files/kind.h"

#include "sources/files/check.h"
#include "sources/files/event.h"
#include "sources/files/follower.h"
#include "sources/files/source.h"

namespace forebay::files {
namespace {

std::vector<config::EnvelopeColumn> RawColumns() {
  using config::ColumnOfKind;
  using config::Fact;
  using config::Identity;
  using config::PlainColumn;
  using Type = config::ColumnType::Kind;
  return {Identity(config::ScopeColumn("source_name", 1)),
          Identity(ColumnOfKind("run_id")),
          Identity(PlainColumn("sequence_number", Fact::kSequence, Type::kBigInt)),
          ColumnOfKind("file_path"),
          ColumnOfKind("line_number", Type::kBigInt),
          PlainColumn("body", Fact::kBody),
          PlainColumn("body_encoding", Fact::kBodyEncoding),
          PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp)};
}

std::string SectionText(const sources::Answers& answers) {
  return fmt::format("paths = [{}]\n", sources::Quoted(answers.Of("paths"))) +
         answers.Line("mode", "mode") +
         (answers.Of("mode") == "whole"
              ? "after_read = \"keep\"    # or \"delete\", or { move_to = \"done\" }\n"
              : "");
}

sources::Setup MakeSetup() {
  return {
      .questions = {{.flag = "paths",
                     .key = "paths",
                     .prompt = "The files, as in /mnt/lab/**/*.csv",
                     .stand_in = [](const sources::Answers& /*answers*/) -> std::string {
                       return "*.csv";
                     }},
                    {"mode", "mode",
                     "Follow files as they grow (tail), or take each once it is complete (whole)",
                     "tail"}},
      .config_text = &SectionText};
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "files",
                     .raw_columns = RawColumns(),
                     .origin_columns = {{"file_path", "file_path"}, {"line_number", "line_number"}},
                     .read = &ReadOptions,
                     .read_shape = &CheckShape,
                     .rotate = &RenewPrivatePaths,
                     .check_beside = &CheckBeside},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .continues = &Continues,
          .overhear = &Overhear,
          .title = "files",
          .setup = MakeSetup(),
          .counters = {kRewrittenFiles},
          .harmless_keys = {"paths", "mode", "after_read", "move_to"}};
}

}  // namespace forebay::files
