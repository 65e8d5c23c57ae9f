#include "report/imports/unread_formats.h"

#include <fmt/core.h>

#include <stdexcept>

#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kConvertWithPprof = "convert it with `go tool pprof -proto PROGRAM FILE > profile.pb.gz`";

/// The first two words of a CPU profile from gperftools are 0 and 3.
constexpr std::string_view kOldPprofBinary = "\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"sv;

/// Its heap, contention and thread profiles all have lines of numbers, an `@` and addresses.
bool is_old_pprof_line(std::string_view line) {
  const std::size_t at = line.find("@ 0x");
  return (at != kNowhere && line.find_first_not_of("0123456789:[] \t") == at) || line.starts_with("heap profile:") ||
         line.starts_with("--- contention") || line.starts_with("--- mutex:") || line.starts_with("--- threadz");
}

bool is_old_pprof_text(std::string_view start) {
  constexpr int kLinesChecked = 20;
  for (int line = 0; line < kLinesChecked && !start.empty(); ++line) {
    const std::size_t end = std::min(start.find('\n'), start.size() - 1);
    if (is_old_pprof_line(start.substr(0, end))) return true;
    start.remove_prefix(end + 1);
  }
  return false;
}

}  // namespace

void refuse_unread_formats(std::string_view start) {
  if (start.starts_with("PERFILE2"))
    throw std::runtime_error("it is a perf.data file: pipe `perf script -i FILE` into `stacktap report -`");
  if (start.starts_with(kOldPprofBinary))
    throw std::runtime_error(fmt::format("it is in pprof's old binary format, from gperftools: {}", kConvertWithPprof));
  if (is_old_pprof_text(start)) {
    throw std::runtime_error(fmt::format(
        "it is in pprof's old (legacy) text format: {}, or fetch it from Go without ?debug=1", kConvertWithPprof));
  }
  if (const std::size_t nul = start.find('\0'); nul != kNowhere) {
    throw std::runtime_error(
        fmt::format("line {} holds a NUL byte, so it is neither text, nor a stacktap recording, nor pprof. If it is "
                    "damaged text, clean it with `tr -d '\\000'`; if it is UTF-16, save it as UTF-8",
                    std::ranges::count(start.substr(0, nul), '\n') + 1));
  }
  if (!contains(start, "\n") && contains(trim(start.substr(0, start.size() - 1)), "\r"))
    throw std::runtime_error("its lines end in a bare carriage return: convert it with `tr '\\r' '\\n'`");
}

}  // namespace stacktap::report
