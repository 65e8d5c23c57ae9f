// `csv`: the activity table for a spreadsheet.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <ostream>
#include <stdexcept>

#include "report/analysis/activity/activity_columns.h"
#include "report/analysis/time/time_range.h"
#include "report/formats/formats.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

/// Quoted as RFC 4180 says. An apostrophe keeps a spreadsheet from taking it for a formula or a number.
std::string text_cell(std::string_view bytes) {
  const std::string text = printable(bytes);
  if (text.empty()) return {};
  const auto first = static_cast<unsigned char>(text.front());
  std::string cell = std::isalpha(first) != 0 || first == '_' || first == '[' ? "\"" : "\"'";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string span_cells(const Run& run, const TimeOptions& time, const ActivityStep& step) {
  return format_time(run, time, step.start) + ',' + format_time(run, time, step.end);
}

void write_rows(const Request& request, const ActivityTable& table, const TimeOptions& time, std::ostream& out) {
  const Activity& activity = request.profile.run.activity;
  out << "start,end,level,cpu,pid,tid,name";
  for (const ActivityColumn& column : activity_columns()) out << ',' << column.key;
  out << ",hottest_function\n";
  table.for_each_step([&](const ActivityStep& step) {
    const std::string span = span_cells(request.profile.run, time, step);
    for (const ActivityRow& row : step.rows) {
      const auto [process, thread, cpu] = row.key;
      std::string line = fmt::format(
          "{},{},{},{},{},{}", span, level_name(row.key.level()), cpu == kNone ? "" : std::to_string(cpu),
          process == kNone ? "" : std::to_string(activity.processes[process].pid),
          thread == kNone ? "" : std::to_string(table.threads()[thread].tid), text_cell(table.name_of(row.key)));
      for (const ActivityColumn& column : activity_columns())
        line.append(",").append(column.format({row, step.end - step.start, activity.machine.cpus}));
      out << line << ',' << (row.hottest == kNone ? "-" : text_cell(request.profile.functions[row.hottest].name))
          << '\n';
    }
  });
}

std::string pivot_heading(const Activity& activity, const ActivityTable& table, RowKey key) {
  if (key.process == kNone) return key.cpu == kNone ? "total" : fmt::format("cpu {}", key.cpu);
  const std::string id = key.thread == kNone ? fmt::format("process {}", activity.processes[key.process].pid)
                                             : fmt::format("thread {}", table.threads()[key.thread].tid);
  return text_cell(
      fmt::format("{} {}{}", id, table.name_of(key), key.cpu == kNone ? "" : fmt::format(" on cpu {}", key.cpu)));
}

void write_pivot(const Request& request, const ActivityTable& table, const TimeOptions& time, std::ostream& out) {
  constexpr std::size_t kMostCells = 100'000'000;
  using Subject = std::pair<Level, RowKey>;
  const Activity& activity = request.profile.run.activity;
  const ActivityColumn& column = activity_column(table.query().pivot == Pivot::actual ? "actual_ms" : "wanted_ms");
  std::map<Subject, std::string> unused_cells;  // What a subject gets in a step where it has no row.
  std::vector<std::pair<std::string, std::map<Subject, std::string>>> lines;
  table.for_each_step([&](const ActivityStep& step) {
    auto& cells =
        lines.emplace_back(span_cells(request.profile.run, time, step), std::map<Subject, std::string>()).second;
    for (const ActivityRow& row : step.rows) {
      const Subject subject{row.key.level(), row.key};
      cells[subject] = column.format({row, step.end - step.start, activity.machine.cpus});
      if (!unused_cells.contains(subject)) unused_cells[subject] = column.format({{.known = row.known}, 1, 1});
    }
    if (lines.size() * unused_cells.size() > kMostCells) {
      throw std::invalid_argument(fmt::format(
          "the pivot has over {} cells: give a longer --step, or fewer levels with --by", format_count(kMostCells)));
    }
  });

  out << "start,end";
  for (const auto& [subject, unused] : unused_cells) out << ',' << pivot_heading(activity, table, subject.second);
  for (const auto& [span, cells] : lines) {
    out << '\n' << span;
    for (const auto& [subject, unused] : unused_cells) {
      const auto cell = cells.find(subject);
      out << ',' << (cell == cells.end() ? unused : cell->second);
    }
  }
  out << '\n';
}

}  // namespace

void write_csv(const Request& request, const ActivityOptions& options, const FilterOptions& filter,
               const TimeOptions& time, std::ostream& out) {
  const ActivityTable table(request, options, filter);
  table.query().pivot ? write_pivot(request, table, time, out) : write_rows(request, table, time, out);
}

}  // namespace stacktap::report
