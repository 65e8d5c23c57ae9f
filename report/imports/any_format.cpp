// Tells a file's format by its content.
#include <fmt/core.h>
#include <iconv.h>

#include <protozero/pbf_reader.hpp>

#include "report/imports/mangled_names.h"
#include "report/imports/readers.h"
#include "report/imports/unread_formats.h"
#include "report/recording/pprof_reader.h"
#include "report/recording/recording.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kStartSize = 1 << 17;

/// Fills `bytes` up to `size`, and returns whether there was that much. In steps, so that a short file costs little.
bool read_more(Unpacker& input, std::string& bytes, std::size_t size) {
  constexpr std::size_t kFirstStep = 4096;
  while (bytes.size() < size) {
    const std::size_t known = bytes.size();
    const std::size_t wanted = std::min(std::max(2 * known, kFirstStep), size);
    bytes.resize(wanted);
    bytes.resize(known + input.read(std::span(bytes).subspan(known)));
    if (bytes.size() < wanted) return false;
  }
  return true;
}

/// Its first bytes hold a control byte, as tags and lengths do, and its first fields are of pprof's two wire types.
/// A NUL says nothing, since damaged text has those too.
bool is_protobuf(std::string_view start) {
  constexpr std::size_t kBytesChecked = 1024;
  constexpr int kFieldsChecked = 6;
  const auto is_control = [](unsigned char byte) {
    return (byte > 0 && byte < '\t') || (byte > '\r' && byte < '\x1b');
  };
  if (std::ranges::none_of(start.substr(0, kBytesChecked), is_control)) return false;
  protozero::pbf_reader reader(start.data(), start.size());
  try {
    for (int field = 0; field < kFieldsChecked && reader.next(); ++field) {
      if (reader.wire_type() == protozero::pbf_wire_type::fixed32 ||
          reader.wire_type() == protozero::pbf_wire_type::fixed64)
        return false;
      reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    // A long field, or a file that is cut; but short text may read so too.
    return contains(start, std::string_view("\0", 1)) || start.front() == '\n' || start.size() == kStartSize;
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

Profile read_protobuf(std::string_view start, Unpacker& input) {
  const std::string message = input.read_rest(start);
  return reading_protobuf([&] {
    if (Message<schema::Profile>(message).number(schema::Profile::version) != 0)
      return read_unchunked_recording(message, input.consumed());
    Profile profile = read_pprof(message, input.consumed());
    demangle_names(profile);
    return profile;
  });
}

std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread > 0) {
    throw std::runtime_error(
        fmt::format("it is UTF-16 text that cannot be read from byte {} on: save it as UTF-8", bytes.size() - unread));
  }
  text.resize(text.size() - room);
  return text;
}

using TextReader = Profile (*)(LineReader&);

/// The first lines vote, so that a title or a comment decides nothing. Null if `start` has only mappings, which two
/// formats begin with.
TextReader choose_text_reader(std::string_view start, bool is_whole) {
  constexpr int kVoters = 500;
  int for_perf_script = 0;
  int for_folded = 0;
  int mappings = 0;
  bool has_headings = false;
  Unpacker nothing_more(source_of(""));
  LineReader lines{std::string(start), nothing_more};
  for (auto line = lines.next(); line && for_perf_script + for_folded < kVoters; line = lines.next()) {
    if (starts_macos_sample(*line)) return read_macos_sample;
    if (line->starts_with('#') || (lines.lacks_newline() && !is_whole)) continue;
    if (!has_headings && looks_like_branch_stack(*line)) return read_branch_stacks;
    if (line->substr(std::min(line->find_first_not_of(" 0123456789"), line->size())).starts_with("PERF_RECORD_MMAP")) {
      ++mappings;
    } else if (looks_like_perf_script(*line)) {
      has_headings = has_headings || contains(*line, ":");
      ++for_perf_script;
    } else if (looks_folded(*line)) {
      ++for_folded;
    }
  }
  if (mappings > 0 && for_perf_script + for_folded == 0) return nullptr;
  // On a large machine, the comments of `perf script --header` alone can be longer than `start`.
  const bool is_perf_header = for_folded == 0 && start.starts_with("# ========");
  return (for_perf_script > 0 && for_perf_script >= for_folded) || is_perf_header ? read_perf_script : read_folded;
}

/// `start` is what has been read of `input` already.
Profile read_text(std::string start, Unpacker& input, const Warn& warn) {
  const std::string_view first_part = std::string_view(start).substr(0, kStartSize);
  if (first_part.empty()) throw std::runtime_error("it is empty: record it again");
  refuse_unread_formats(first_part);
  TextReader read = choose_text_reader(first_part, first_part.size() < kStartSize);
  // The mappings of a whole machine can be longer than `start`.
  for (bool is_whole = false; read == nullptr && !is_whole && start.size() < LineReader::kLongestLine;) {
    is_whole = !read_more(input, start, 2 * start.size());
    read = choose_text_reader(start, is_whole);
  }
  if (read == nullptr) read = read_branch_stacks;
  LineReader lines(std::move(start), input);
  Profile profile = read(lines);
  lines.refuse_if_mostly_skipped();
  for (const std::string& warning : lines.warnings()) warn(warning);
  demangle_names(profile);
  return profile;
}

}  // namespace

Profile read_any_format(ByteSource source, const Warn& warn) {
  Unpacker input(std::move(source));
  std::string start;
  read_more(input, start, kStartSize);
  if (has_label(start)) {  // A recording that was gzipped anew.
    const std::string bytes = input.read_rest(start);
    return RecordingFile(read_from(bytes), bytes.size()).read({}, input.consumed(), warn);
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    return read_text(from_utf16(input.read_rest(start)), input, warn);
  return is_protobuf(start) ? read_protobuf(start, input) : read_text(std::move(start), input, warn);
}

}  // namespace stacktap::report
