// Tells a file's format by its content.
#include <protozero/pbf_reader.hpp>

#include "report/imports/readers.h"
#include "report/recording/pprof_reader.h"
#include "report/recording/recording.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kStartSize = 1 << 17;

/// Its first bytes hold a control byte, as tags and lengths do, and its first fields are of pprof's two wire types.
bool is_protobuf(std::string_view start) {
  constexpr std::size_t kBytesChecked = 1024;
  constexpr int kFieldsChecked = 6;
  const auto is_control = [](unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < '\x1b'); };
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
  try {
    const bool is_recording = Message<schema::Profile>(message).number(schema::Profile::version) != 0;
    return (is_recording ? read_recording : read_pprof)(message, input.consumed());
  } catch (const protozero::end_of_buffer_exception&) {
    damaged("a field is cut short");
  } catch (const protozero::exception& error) {
    damaged(error.what());
  }
}

void refuse_unless_text(std::string_view start) {
  if (start.starts_with("PERFILE2")) {
    throw std::runtime_error("it is a perf.data file: pipe `perf script -i FILE` into `stacktap report -`");
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw std::runtime_error("it is UTF-16 text: convert it with `iconv -f UTF-16 -t UTF-8`");
  }
  if (contains(start, std::string_view("\0", 1))) {
    throw std::runtime_error("it is neither text, nor a stacktap recording, nor pprof");
  }
  if (!contains(start, "\n") && contains(trim(start.substr(0, start.size() - 1)), "\r")) {
    throw std::runtime_error("its lines end in a bare carriage return: convert it with `tr '\\r' '\\n'`");
  }
}

/// The first lines vote, so that a title or a comment decides nothing.
auto* choose_text_reader(std::string_view start) {
  constexpr int kVoters = 500;
  int for_perf_script = 0;
  int for_folded = 0;
  const bool is_whole = start.size() < kStartSize;
  Unpacker nothing_more(source_of(""));
  LineReader lines{std::string(start), nothing_more};
  for (auto line = lines.next(); line && for_perf_script + for_folded < kVoters; line = lines.next()) {
    if (starts_macos_sample(*line)) return read_macos_sample;
    if (line->starts_with('#') || (lines.lacks_newline() && !is_whole)) continue;
    if (looks_like_perf_script(*line)) {
      ++for_perf_script;
    } else if (looks_folded(*line)) {
      ++for_folded;
    }
  }
  // On a large machine, the comments of `perf script --header` alone can be longer than `start`.
  const bool is_perf_header = for_folded == 0 && start.starts_with("# ========");
  return (for_perf_script > 0 && for_perf_script >= for_folded) || is_perf_header ? read_perf_script : read_folded;
}

}  // namespace

Profile read_any_format(ByteSource source, const Warn& warn) {
  Unpacker input(std::move(source));
  std::string start(kStartSize, '\0');
  start.resize(input.read(start));
  if (start.empty()) throw std::runtime_error("it is empty: record it again");
  if (is_protobuf(start)) return read_protobuf(start, input);

  refuse_unless_text(start);
  auto* const read = choose_text_reader(start);
  LineReader lines(std::move(start), input);
  Profile profile = read(lines);
  for (const std::string& warning : lines.warnings()) warn(warning);
  return profile;
}

}  // namespace stacktap::report
