#include "report/analysis/activity/activity_columns.h"

#include <fmt/core.h>

#include <algorithm>

namespace stacktap::report {
namespace {

using enum Metric;
using enum ActivityColumn::From;

constexpr double kMillisecond = 1e6;

template <Metric... Metrics>
Figure sum(const RowInStep& in) {
  if (!(in.row.known[bit_of(Metrics)] && ...)) return std::nullopt;
  return (static_cast<double>(in.row.counts[Metrics]) + ...);
}

Figure over(Figure amount, Figure divisor) {
  return amount && divisor && *divisor > 0 ? Figure(*amount / *divisor) : std::nullopt;
}

template <Metric... Metrics>
Figure milliseconds(const RowInStep& in) {
  return over(sum<Metrics...>(in), kMillisecond);
}

/// The kernel counts these in ticks, so a short step could get more than all of its time.
template <Metric Which>
Figure machine_percent(const RowInStep& in) {
  const Figure percent = over(sum<Which>(in), static_cast<double>(in.row.watched) / 100);
  return percent ? Figure(std::min(*percent, 100.0)) : percent;
}

Figure concurrency(const RowInStep& in) { return over(sum<cpu>(in), static_cast<double>(in.length)); }

Figure run_percent(const RowInStep& in) {
  return over(concurrency(in), (in.row.key.level() == Level::total ? in.cpus : 1) / 100.0);
}

Figure turn(const RowInStep& in) {
  const Figure switches = sum<voluntary_switches, involuntary_switches>(in);
  return switches ? over(milliseconds<cpu>(in), *switches) : switches;
}

template <Headcount ActivityRow::*Who, std::uint32_t Headcount::*Did, Metric Needed>
Figure headcount(const RowInStep& in) {
  return in.row.known[bit_of(Needed)] ? Figure(in.row.*Who.*Did) : std::nullopt;
}

constexpr auto kProcesses = &ActivityRow::processes;
constexpr auto kThreads = &ActivityRow::threads;

constexpr auto kColumns = std::to_array<ActivityColumn>({
    {"run_percent", "", "run%", narrow, 5, 1, run_percent},
    {"machine_idle_percent", "machine", "idle%", narrow, 7, 1, machine_percent<idle>},
    {"machine_interrupt_percent", "machine", "irq%", usual, 7, 1, machine_percent<interrupt_time>},
    {"machine_interrupts", "machine", "interrupts", wide, 0, 0, sum<interrupts>},
    {"actual_ms", "actual", "ms", narrow, 7, 1, milliseconds<cpu>},
    {"wanted_ms", "wanted", "ms", narrow, 7, 1, milliseconds<cpu, queued>},
    {"concurrency", "concur-", "rency", narrow, 7, 2, concurrency},
    {"processes_ran", "processes", "ran", wide, 0, 0, headcount<kProcesses, &Headcount::ran, cpu>},
    {"processes_wanted", "processes", "wanted", wide, 0, 0, headcount<kProcesses, &Headcount::wanted, queued>},
    {"threads_ran", "threads", "ran", wide, 0, 0, headcount<kThreads, &Headcount::ran, cpu>},
    {"threads_wanted", "threads", "wanted", wide, 0, 0, headcount<kThreads, &Headcount::wanted, queued>},
    {"switches", "context", "switch", usual, 7, 0, sum<voluntary_switches, involuntary_switches>},
    {"voluntary_switches", "voluntary", "switches", wide, 0, 0, sum<voluntary_switches>},
    {"involuntary_switches", "involuntary", "switches", wide, 0, 0, sum<involuntary_switches>},
    {"turn_ms", "ms per", "turn", wide, 0, 3, turn},
    {"faults", "page", "faults", usual, 6, 0, sum<minor_faults, major_faults>},
    {"minor_faults", "minor", "faults", wide, 0, 0, sum<minor_faults>},
    {"major_faults", "major", "faults", wide, 0, 0, sum<major_faults>},
    {"fault_ms", "fault", "ms", wide, 0, 1, milliseconds<fault_time>},
    {"io_wait_ms", "I/O", "wait ms", wide, 7, 1, milliseconds<io_wait>},
    {"io_operations", "I/O", "ops", wide, 5, 0, sum<io_operations>},
    {"io_bytes", "I/O", "bytes", narrow, 5, 0, sum<io_bytes>},
    {"disk_bytes", "disk", "bytes", wide, 0, 0, sum<disk_bytes>},
    {"oom_kills", "OOM", "kills", wide, 0, 0, sum<oom_kills>},
    {"throttled_periods", "throttled", "periods", wide, 0, 0, sum<throttles>},
    {"throttled_ms", "throttled", "ms", wide, 0, 1, milliseconds<throttled_time>},
});

}  // namespace

std::string ActivityColumn::format(const RowInStep& row) const {
  const Figure value = figure(row);
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::span<const ActivityColumn> activity_columns() { return kColumns; }

const ActivityColumn& activity_column(std::string_view key) {
  return *std::ranges::find(kColumns, key, &ActivityColumn::key);
}

}  // namespace stacktap::report
