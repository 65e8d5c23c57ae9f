// `brstack`: the traces as the text of `perf script --show-mmap-events -F ip,brstack`.
#include <fmt/core.h>

#include <ostream>
#include <stdexcept>

#include "report/formats/formats.h"
#include "report/model/traces.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

/// A profile does not keep where modules were loaded, and may be of many processes. So each gets a place of its own.
std::uint64_t load_address(Index module) { return module == kNone ? 0 : (std::uint64_t{module} + 1) << 36U; }

void write_mappings(const Profile& profile, std::ostream& out) {
  constexpr std::uint64_t kPageSize = 4096;
  for (Index index = 0; index < profile.modules.size(); ++index) {
    const Module& module = profile.modules[index];
    for (const CodeSegment& segment : module.code) {
      const std::uint64_t before = segment.address % kPageSize;
      const std::uint64_t size = (before + segment.size + kPageSize - 1) / kPageSize * kPageSize;
      const std::string file = module.build_id.empty() ? "00:00 0 0" : fmt::format("<{}>", printable(module.build_id));
      out << fmt::format("PERF_RECORD_MMAP2 1/1: [{:#x}({:#x}) @ {:#x} {}]: r-xp {}\n",
                         load_address(index) + segment.address - before, size, segment.offset - before, file,
                         printable(module.path));
    }
  }
}

}  // namespace

void write_brstack(const Request& request, std::ostream& out) {
  const Profile& profile = request.profile;
  const Run& run = profile.run;
  if (!has_traces(run)) {
    throw std::runtime_error(request.filters.empty()
                                 ? "-o brstack needs branch traces, and this profile has none. Record with -e trace"
                                 : "no branch trace is left by " + request.filters);
  }
  write_mappings(profile, out);
  const auto address_of = [&](Index location) {
    return load_address(profile.locations[location].module) + profile.locations[location].address;
  };
  for (const Total& total : run.totals) {
    if (total.trace == kNone || run.traces[total.trace].size() < 2) continue;
    const Trace& trace = run.traces[total.trace];
    std::string line = fmt::format("{:>16x}", address_of(run.stretches[trace.back()].back()));
    // The latest comes first. Nothing is known of prediction, transactions or cycles.
    for (std::size_t to = trace.size() - 1; to > 0; --to) {
      line += fmt::format(" {:#x}/{:#x}/-/-/-/0 ", address_of(run.stretches[trace[to - 1]].back()),
                          address_of(run.stretches[trace[to]].front()));
    }
    out << line << '\n';
  }
}

}  // namespace stacktap::report
