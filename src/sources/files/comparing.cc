#include "sources/files/comparing.h"

#include "base/text.h"
#include "sources/files/rotated_name.h"

namespace forebay::files {

void Verdicts::Postpone(const std::string& origin, const Entry& entry, const Status& why) {
  undecided.insert(origin);
  if (why.code() != Code::kNotFound)
    trouble.Update(Within("cannot read " + Printable(entry.place.path), why));
}

Result<std::string> OpeningOf(Content& content) {
  constexpr std::size_t kBytes = 64;
  ASSIGN_OR_RETURN(const std::string_view start, content.Read(0, kBytes));
  return std::string(start.substr(0, start.find('\0')));
}

bool IsLasting(const Status& failure) {
  return failure.code() == Code::kPermissionDenied || failure.code() == Code::kDataLoss;
}

// app.log.10 is older than app.log.9, and app.log-20260317 than app.log-20260318.
bool IsOlder(const Entry* a, const Entry* b) {
  const auto number = [](const Entry* entry) {
    const std::string_view name = WithoutZipEnding(entry->place.path);
    return ParseNumber<std::uint16_t>(name.substr(name.rfind('.') + 1)).value_or(0);
  };
  return std::tuple(a->stamp.modified_ns, number(b), std::string_view(a->place.path)) <
         std::tuple(b->stamp.modified_ns, number(a), std::string_view(b->place.path));
}

Result<std::unique_ptr<Content>> OpenContent(FileSystem& files, const Place& place,
                                             const Stamp& stamp) {
  ASSIGN_OR_RETURN(std::unique_ptr<File> file, files.Open(place));
  ASSIGN_OR_RETURN(const Stamp opened, file->Stat());
  if (!opened.SameInode(stamp)) return Fail(Code::kNotFound, "it has just been replaced");
  return Content::Open(std::move(file));
}

}  // namespace forebay::files
