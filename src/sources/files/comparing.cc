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
Age AgeOf(std::string_view path, const Stamp& stamp) {
  const std::string_view name = WithoutZipEnding(path);
  const int number = ParseNumber<std::uint16_t>(name.substr(name.rfind('.') + 1)).value_or(0);
  return {stamp.modified_ns, -number, path};
}

bool IsOlder(const Entry* a, const Entry* b) {
  return AgeOf(a->place.path, a->stamp) < AgeOf(b->place.path, b->stamp);
}

Result<std::unique_ptr<Content>> OpenContent(FileSystem& files, const Place& place,
                                             const Stamp& stamp) {
  ASSIGN_OR_RETURN(std::unique_ptr<File> file, files.Open(place));
  ASSIGN_OR_RETURN(const Stamp opened, file->Stat());
  if (!opened.SameInode(stamp)) return Fail(Code::kNotFound, "it has just been replaced");
  return Content::Open(std::move(file));
}

}  // namespace forebay::files
