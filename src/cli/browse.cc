#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "sources/tags/tags_file.h"

namespace forebay::cli {

Status Browse(const Common& common, const BrowseArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Source source,
                   LoadSource(common, arguments.source, Drafts::kTolerated));
  const sources::Kind& kind = app::KindOf(source);
  if (kind.browse == nullptr) {
    return Fail(Code::kInvalidArgument, "{} is a source of {}, which cannot list its tags",
                source.name, kind.title);
  }
  if (!arguments.output_file.empty()) {
    ASSIGN_OR_RETURN(const std::int64_t count,
                     tags::WriteTagsFile(arguments.output_file, [&](const auto& on_line) {
                       return kind.browse(source, arguments.node, on_line);
                     }));
    return Print(fmt::format("Wrote {} to {}.\n", Counted(count, "tag"), arguments.output_file));
  }
  std::vector<std::string> columns;
  return kind.browse(source, arguments.node, [&](const std::vector<std::string>& cells) {
    if (!common.json) return Print(tags::TagsFileLine(cells));
    if (columns.empty()) {
      columns = cells;
      return Ok();
    }
    Json line;
    for (std::size_t i = 0; i < cells.size(); ++i) line[columns.at(i)] = cells[i];
    return PrintJson(line);
  });
}

}  // namespace forebay::cli
