#include "sources/files/record_reader.h"

#include <algorithm>

#include "base/charset.h"
#include "base/crypto.h"
#include "base/text.h"
#include "formats/text/format.h"
#include "sources/files/event.h"
#include "sources/files/options.h"

namespace forebay::files {
namespace {

constexpr std::size_t kUsualWindow = 256 << 10;
constexpr std::size_t kNowhere = std::string_view::npos;

// A raw source that is followed takes its records from the first route that knows them.
config::Splitting SplittingOf(const config::Source& source) {
  if (!source.as<Options>().tails()) return source.rows.splitting;
  for (const config::Source* to : DestinationsOf(source)) {
    if (to->rows.typed() && to->rows.splitting.format->make_cutter != nullptr)
      return to->rows.splitting;
  }
  return source.rows.splitting;
}

std::unique_ptr<formats::Cutter> CutterFor(const config::Source& source,
                                           const config::Splitting& keys) {
  if (keys.compression == Compression::kDeflate) return nullptr;
  if (keys.format == nullptr)
    return source.as<Options>().tails() ? formats::CutterThatUses(&formats::LengthOfLine) : nullptr;
  if (keys.format->make_cutter == nullptr) return nullptr;
  return keys.format->make_cutter(keys.options, source.rows.routing.field_names);
}

// 0 if the keys ask for no head.
std::uint64_t RulesOf(const config::Source& source, const config::Splitting& keys) {
  const formats::TextOptions text = formats::TextOptions::From(keys.options);
  if (!text.header && text.skip_lines == 0) return 0;
  std::string all = keys.charset;
  for (const auto& [key, value] : keys.options) all += fmt::format("\n{}={}", key, value);
  for (const std::string& name : source.rows.routing.field_names.wanted) all += "\n" + name;
  return Digest(all);
}

bool LooksLikeHeader(std::string_view line) {
  constexpr std::size_t kLongest = 4096;
  if (line.size() > kLongest || line.find_first_of("{<") != kNowhere) return false;
  return std::ranges::any_of(std::string_view(",;\t|"), [line](char delimiter) {
    const std::vector<std::string_view> fields = Split(line, delimiter);
    return fields.size() > 1 && std::ranges::none_of(fields, [](std::string_view field) {
             return formats::IsReading(Trim(ReplaceAll(field, "\"", "")));
           });
  });
}

Status CheckIsText(std::string_view start, std::size_t width) {
  for (const std::string_view magic :
       {"\3757zXZ", "BZh91AY&SY", "PK\x03\x04", "\x04\x22\x4D\x18", "\xD0\xCF\x11\xE0"}) {
    if (start.starts_with(magic))
      return Invalid(
          "it is an archive or a workbook, and only gzip and zstd are unzipped; save it as text, "
          "or remove it");
  }
  const auto is_nul = [start](std::size_t at) { return start[at] == '\0'; };
  if (width == 1 && start.size() >= 4 && is_nul(0) == is_nul(2) && is_nul(1) == is_nul(3) &&
      is_nul(0) != is_nul(1)) {
    return Fail(Code::kInvalidArgument,
                R"(it seems to be UTF-16 with no byte order mark; set charset = "utf-16{}e")",
                is_nul(0) ? 'b' : 'l');
  }
  return Ok();
}

// Of the whole lines that `text` begins with.
std::size_t LengthOfLines(std::string_view text) { return text.find_last_of("\r\n") + 1; }

std::size_t LengthOfBreak(std::string_view line) {
  if (line.ends_with("\r\n")) return 2;
  return line.ends_with('\n') || line.ends_with('\r') ? 1 : 0;
}

std::int64_t CountLines(std::string_view text) {
  if (const std::string_view inner = text.substr(0, text.size() - LengthOfBreak(text));
      inner.find('\n') == kNowhere && inner.find('\r') == kNowhere)
    return 1;
  std::int64_t lines = 0;
  for (; !text.empty(); ++lines) formats::TakePlainLine(text);
  return lines;
}

// Some programs fill a file with NULs first, and write into those.
Result<bool> EndsInNuls(Content& content) {
  if (content.zipped()) return false;
  ASSIGN_OR_RETURN(const Stamp stamp, content.file().Stat());
  ASSIGN_OR_RETURN(const std::string last,
                   content.file().Read(std::max<std::int64_t>(0, stamp.size - 4), 4));
  return last.find_first_not_of('\0') == kNowhere;
}

Status TooLarge(std::string_view what, std::string_view advice) {
  return Fail(Code::kOutOfRange, "{} is over {}; {}", what, FormatBytes(kMaxRecordBytes), advice);
}

}  // namespace

RecordReader::RecordReader(const config::Source& source, std::string run_id)
    : run_id_(std::move(run_id)),
      tails_(source.as<Options>().tails()),
      keys_(SplittingOf(source)),
      cutter_(CutterFor(source, keys_)),
      rules_(RulesOf(source, keys_)),
      guesses_head_(rules_ == 0 && (keys_.format == nullptr || keys_.fills_by_position())) {}

Result<RecordReader::Outcome> RecordReader::Read(Content& content, const Request& request,
                                                 Progress& progress, Batch& batch) {
  Progress next = progress;
  if (cutter_ && rules_ != 0 && next.rules != rules_ && next.lines > 0)
    RETURN_IF_ERROR(FindHeadAgain(content, next));
  next.rules = rules_;
  Result<Outcome> outcome = cutter_ ? ReadRecords(content, request, next, batch)
                                    : ReadWhole(content, request, next, batch);
  if (outcome.ok() && *outcome != Outcome::kOtherContent) progress = std::move(next);
  content.Rest();
  return outcome;
}

Status RecordReader::FindHeadAgain(Content& content, Progress& progress) {
  const std::int64_t end = progress.read.length;
  Progress again{.charset = progress.charset, .head = progress.head};
  for (Outcome outcome = Outcome::kMore;
       outcome == Outcome::kMore || outcome == Outcome::kTooLong;) {
    Batch unused;
    ASSIGN_OR_RETURN(
        outcome,
        ReadRecords(content, {.ended = true, .nuls_real_before = end, .end = end}, again, unused));
  }
  progress.head = std::move(again.head);
  return Ok();
}

Result<RecordReader::Outcome> RecordReader::ReadWhole(Content& content, const Request& request,
                                                      Progress& progress, Batch& batch) const {
  if (progress.open_ended) return Outcome::kAtEnd;
  // The config has changed since it was read in part.
  if (progress.read.length > 0) progress = {};
  ASSIGN_OR_RETURN(const Stamp stamp, content.file().Stat());
  const std::size_t size = content.zipped() ? kMaxRecordBytes : stamp.size;
  ASSIGN_OR_RETURN(const std::string_view all,
                   content.Read(0, std::min(size, kMaxRecordBytes) + 1));
  if (all.size() > kMaxRecordBytes)
    return TooLarge("as one event, it", "give the source a `format` that has lines");
  FileEvent event{
      .run_id = run_id_, .path = request.path, .unzipped = content.zipped(), .body = all};
  if (const ByteOrderMark mark = MarkAtStart(all); keys_.format == nullptr && !mark.bytes.empty()) {
    Buffer text;
    if (ToUtf8(all, std::string(mark.charset), text).ok()) {
      event.charset = mark.charset;
      event.body.remove_prefix(mark.bytes.size());
    }
  }
  batch.bytes += batch.events.emplace_back(Encode(event)).size();
  progress.read.Extend(all);
  progress.open_ended = true;
  return Outcome::kAtEnd;
}

Result<RecordReader::Outcome> RecordReader::ReadRecords(Content& content, const Request& request,
                                                        Progress& progress, Batch& batch) {
  const std::int64_t offset = progress.read.length;
  const std::int64_t behind = progress.read.window();
  for (std::size_t wanted = kUsualWindow;; wanted *= 4) {
    Window window{.is_largest = wanted >= kMaxRecordBytes};
    const std::size_t count = std::min<std::int64_t>(wanted, request.end - offset);
    ASSIGN_OR_RETURN(window.all, content.Read(offset - behind, behind + count));
    if (!progress.read.EndsWith(window.all.substr(0, behind))) return Outcome::kOtherContent;
    window.rest = window.all.substr(behind);
    window.at_end = window.rest.size() < wanted;
    if (!window.at_end && !request.ended &&
        window.rest.ends_with(std::string_view("\0\0\0\0", 4))) {
      ASSIGN_OR_RETURN(window.at_end, EndsInNuls(content));
    }
    ASSIGN_OR_RETURN(const std::optional<Outcome> outcome, Take(window, request, progress, batch));
    const std::size_t covered = window.all.size() - window.rest.size();
    if (std::cmp_equal(covered, behind) && !outcome) continue;
    progress.read.Extend(window.all.substr(0, covered));
    return outcome.value_or(Outcome::kMore);
  }
}

Result<Encoding> RecordReader::EncodingOf(Window& window, Progress& progress) const {
  const bool at_start = progress.read.length == 0 && !window.rest.empty();
  const ByteOrderMark mark = at_start ? MarkAtStart(window.rest) : ByteOrderMark();
  if (!mark.bytes.empty()) {
    progress.charset = mark.charset;
    progress.after_cut = false;
    window.rest.remove_prefix(mark.bytes.size());
  } else if (at_start && window.rest.size() > 1 && window.rest.find('\0') == kNowhere) {
    progress.charset.clear();
  }
  ASSIGN_OR_RETURN(Encoding encoding,
                   Encoding::Of(progress.charset.empty() ? keys_.charset : progress.charset));
  if (at_start) RETURN_IF_ERROR(CheckIsText(window.rest, encoding.width()));
  return encoding;
}

Result<std::optional<RecordReader::Outcome>> RecordReader::Take(Window& window,
                                                                const Request& request,
                                                                Progress& progress, Batch& batch) {
  const bool ended = window.at_end && request.ended;
  // Fewer bytes do not show which byte order mark they begin, or that they are UTF-16.
  if (progress.read.length == 0 && window.rest.size() < 4 && !ended &&
      window.rest.find_first_of(std::string_view("\xFF\0", 2)) != kNowhere)
    return Outcome::kAtEnd;
  ASSIGN_OR_RETURN(const Encoding encoding, EncodingOf(window, progress));
  std::string scratch;
  std::string_view narrow = encoding.Narrow(window.rest, scratch);
  const auto pass_over = [&](std::size_t units) {
    narrow.remove_prefix(units);
    window.rest.remove_prefix(units * encoding.width());
  };
  if (window.at_end && !ended) narrow = narrow.substr(0, narrow.find_last_not_of('\0') + 1);

  const std::int64_t real_units =
      std::max<std::int64_t>(0, request.nuls_real_before - progress.read.length) / encoding.width();
  const std::size_t doubted = request.ended ? kNowhere : narrow.find('\0', real_units);
  narrow = narrow.substr(0, doubted);
  if (progress.discarding && !narrow.empty()) {
    const std::string_view line = narrow.substr(0, *formats::LengthOfLine(narrow, ended));
    progress.discarding = LengthOfBreak(line) == 0;
    progress.after_cr = line.ends_with('\r');
    pass_over(line.size());
    return Outcome::kMore;
  }
  if (!narrow.empty() && std::exchange(progress.after_cr, false) && narrow.front() == '\n')
    pass_over(1);
  // A program that keeps its place in a file which is truncated leaves a hole before its next line.
  pass_over(std::min(narrow.find_first_not_of('\0'), narrow.size()));

  const std::string_view lines = ended ? narrow : narrow.substr(0, LengthOfLines(narrow));
  const auto take = [&](std::string_view text, Taking taking) {
    return !text.empty() && TakePieces(encoding, text, taking, request, window, progress, batch);
  };
  if (take(lines, {.ended = ended})) return Outcome::kMore;
  // A document that is whole needs no line break.
  const bool nests = keys_.format != nullptr && keys_.format->has_nested_records;
  if (nests && window.at_end && doubted == kNowhere && lines != narrow && take(narrow, {}))
    return Outcome::kMore;
  const bool is_stuck = window.is_largest && !window.at_end && doubted == kNowhere;
  if (is_stuck && !tails_ && (lines.empty() || nests))
    return TooLarge(fmt::format("the record at line {}", progress.lines + 1), "split the file");
  if (!lines.empty() && (is_stuck || request.stop_waiting)) {
    // Each record that begins early in a full window has had its chance to end.
    take(lines, {.ended = true, .within = is_stuck ? kUsualWindow : 0});
    return Outcome::kMore;
  }
  if (is_stuck) {
    pass_over(narrow.size());
    progress.discarding = true;
    ++progress.lines;
    return Outcome::kTooLong;
  }
  if (doubted != kNowhere) return Outcome::kHoldsNuls;
  if (!window.at_end) return std::nullopt;
  if (ended) window.rest.remove_prefix(window.rest.size());  // at most a part of a line break
  if (!lines.empty()) return Outcome::kHoldsLines;
  return ended || formats::IsBlank(narrow) ? Outcome::kAtEnd : Outcome::kLacksLineBreak;
}

bool RecordReader::TakePieces(const Encoding& encoding, std::string_view narrow, Taking taking,
                              const Request& request, Window& window, Progress& progress,
                              Batch& batch) {
  std::string converted;
  std::string converted_head;
  std::string_view text =
      encoding.ToText(window.rest.substr(0, narrow.size() * encoding.width()), converted);
  const bool at_top = progress.lines == 0;
  pieces_.clear();
  const bool head_applies = cutter_->Cut(
      {text, WithoutBom(encoding.ToText(progress.head, converted_head)), at_top, taking.ended},
      pieces_);
  if (pieces_.empty()) return false;
  if (!head_applies && !guesses_head_) progress.head.clear();
  if (at_top && guesses_head_)
    pieces_[0].is_head = LooksLikeHeader(text.substr(0, pieces_[0].length));

  bool has_event = false;
  std::size_t taken = 0;
  for (const formats::Piece& piece : pieces_) {
    if (piece.is_event &&
        (batch.bytes >= Batch::kFullBytes || (has_event && taken >= taking.within)))
      break;
    taken += piece.length;
    // The piece has as many lines in the file's own bytes as in UTF-8.
    const std::int64_t lines = CountLines(text.substr(0, piece.length));
    text.remove_prefix(piece.length);
    std::string_view after = narrow.substr(encoding.is_utf8() ? piece.length : 0);
    for (std::int64_t i = 0; !encoding.is_utf8() && i < lines; ++i) formats::TakePlainLine(after);
    const std::string_view units = narrow.substr(0, narrow.size() - after.size());
    narrow = after;

    const bool lacks_start = std::exchange(progress.after_cut, false) || progress.open_ended;
    if (progress.open_ended) --progress.lines;  // it goes on with the same line
    progress.after_cr = units.ends_with('\r');
    progress.open_ended = LengthOfBreak(units) == 0;
    const bool lacks_end = progress.open_ended && taking.ended;
    const std::string_view bytes =
        window.rest.substr(0, lacks_end ? kNowhere : units.size() * encoding.width());
    window.rest.remove_prefix(bytes.size());
    const std::string_view body =
        bytes.substr(0, bytes.size() - LengthOfBreak(units) * encoding.width());
    if (piece.is_head) progress.head = body;
    if (piece.is_event) {
      has_event = true;
      const FileEvent event{.run_id = run_id_,
                            .path = request.path,
                            .charset = progress.charset,
                            .head = progress.head,
                            .is_excerpt = true,
                            .unzipped = true,
                            .unfinished = lacks_start || (lacks_end && request.may_be_cut_short),
                            .line = progress.lines + 1,
                            .body = body};
      batch.bytes += batch.events.emplace_back(Encode(event)).size();
    }
    progress.lines += lines;
  }
  return true;
}

}  // namespace forebay::files
