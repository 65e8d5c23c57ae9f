// `activity`: what the kernel counted, for the total and each CPU, process and thread.
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <ostream>

#include "report/analysis/activity/activity_columns.h"
#include "report/analysis/function_names.h"
#include "report/analysis/time/time_range.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

using Cells = std::vector<std::string>;
using From = ActivityColumn::From;

constexpr std::size_t kUsualWidth = 100;
constexpr std::size_t kLeastNameWidth = 14;

/// `12.3M`, in powers of a thousand.
std::string abbreviate(double value) {
  constexpr std::string_view kSuffixes = "kMGTPE";
  std::size_t suffix = 0;
  for (value /= 1000; value >= 999.5 && suffix + 1 < kSuffixes.size(); ++suffix) value /= 1000;
  return fmt::format("{:.{}f}{}", value, value < 99.95 ? 1 : 0, kSuffixes[suffix]);
}

std::string fit(const ActivityColumn& column, const RowInStep& row) {
  const auto width = static_cast<std::size_t>(column.width);
  std::string text = column.format(row);
  if (text.size() > width) text = text.substr(0, text.find('.'));
  return text.size() > width ? abbreviate(column.figure(row).value_or(0)) : text;
}

std::string describe_status(const ProcessLife& process) {
  if (!process.end) return "running";
  if (!process.status) return "-";
  const int status = *process.status;
  if (WIFEXITED(status)) return fmt::format("exit {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("killed by SIG{}", name) : fmt::format("killed by signal {}", WTERMSIG(status));
}

/// Each column but the last is as wide as its widest cell, and at least `widths`. Those before `first_number` are
/// set left.
void write_aligned(const std::vector<Cells>& lines, std::vector<std::size_t> widths, std::size_t first_number,
                   std::string_view gap, std::ostream& out) {
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  for (const Cells& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      line += i == 0 ? "" : gap;
      line +=
          i < first_number ? fmt::format("{:<{}}", cells[i], widths[i]) : fmt::format("{:>{}}", cells[i], widths[i]);
    }
    line.append("  ").append(cells.back());
    out << std::string_view(line).substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

class ActivityView {
 public:
  ActivityView(const Request& request, const ActivityOptions& options, const FilterOptions& filter,
               const TimeOptions& time, std::ostream& out)
      : request_(request),
        run_(request.profile.run),
        options_(options),
        time_(time),
        table_(request, options, filter),
        names_(request.profile, {.full_names = options.wide}),
        out_(out),
        width_(request.columns > 0 ? request.columns : kUsualWidth) {
    choose_columns();
  }

  void write() const {
    const Machine& machine = run_.activity.machine;
    write_prose(fmt::format("Machine: {}, {} of memory, {}", format_count(machine.cpus, "CPU"),
                            format_amount(machine.memory, "bytes"), printable(machine.kernel)));
    table_.for_each_step([this](const ActivityStep& step) { write_step(step); });
    out_ << '\n';
    write_prose(fmt::format(
        "Idle and irq are the whole machine's. Wanted is actual plus time on a run queue. - is what the kernel does "
        "not give.{}",
        options_.wide ? "" : " --wide shows every column."));
    write_processes();
  }

 private:
  void choose_columns() {
    const From most = options_.wide ? From::wide : width_ >= kUsualWidth ? From::usual : From::narrow;
    for (const ActivityColumn& column : activity_columns()) {
      if (column.from <= most) columns_.push_back(&column);
    }
    if (options_.wide) return;
    // The last column gives way to the one that the rows are sorted by.
    const SortKey sort = table_.query().sort;
    if (sort == SortKey::io_wait) columns_.back() = &activity_column("io_wait_ms");
    if (sort == SortKey::io_operations) columns_.back() = &activity_column("io_operations");
    if (sort == SortKey::faults && most == From::narrow) columns_.back() = &activity_column("faults");
    fit_names();
  }

  /// A thread's or process's name is never cut. Columns that `--wide` has too give way to it.
  void fit_names() {
    std::size_t subject_width = std::string_view("cpu 1000").size();
    const auto widen = [&](Index process, Index thread) {
      for (const RowKey key : {RowKey{process, thread}, RowKey{process, thread, run_.activity.machine.cpus - 1}}) {
        if (table_.query().levels.contains(key.level())) subject_width = std::max(subject_width, subject(key).size());
      }
    };
    for (Index thread = 0; thread < table_.threads().size(); ++thread) widen(table_.threads()[thread].process, thread);
    for (Index process = 0; process < run_.activity.processes.size(); ++process) widen(process, kNone);
    const auto used = [&] {
      std::size_t sum = subject_width + 2;
      for (const ActivityColumn* column : columns_) sum += column->width + 1;
      return sum;
    };
    for (const std::string_view key : {"machine_interrupt_percent", "concurrency", "machine_idle_percent"}) {
      if (used() + kLeastNameWidth > width_) std::erase(columns_, &activity_column(key));
    }
    subject_width_ = subject_width;
    function_width_ = std::max(width_, used() + kLeastNameWidth) - used();
  }

  void write_prose(std::string_view text) const {
    for (const std::string& line : wrap("", text, width_)) out_ << line << '\n';
  }

  /// A row is indented below each shown row that it is part of.
  [[nodiscard]] std::string subject(RowKey key) const {
    if (key.process == kNone) return key.cpu == kNone ? "total" : fmt::format("cpu {}", key.cpu);
    const auto& levels = table_.query().levels;
    const bool is_thread = key.thread != kNone;
    const std::string indent(is_thread && levels.contains(Level::process) ? 1 : 0, ' ');
    if (key.cpu != kNone && levels.contains(is_thread ? Level::thread : Level::process))
      return fmt::format("{} on cpu {}", indent, key.cpu);
    const std::string id = is_thread ? fmt::format("{}tid {} ", indent, table_.threads()[key.thread].tid)
                                     : fmt::format("pid {} ", run_.activity.processes[key.process].pid);
    const std::string cpu = key.cpu == kNone ? "" : fmt::format(" cpu {}", key.cpu);
    return id + printable(table_.name_of(key)) + cpu;
  }

  [[nodiscard]] Cells hottest_functions(const ActivityStep& step) const {
    Cells names;
    for (const ActivityRow& row : step.rows)
      names.push_back(row.hottest == kNone ? "-" : printable(names_.shown(row.hottest)));
    return options_.wide ? names : short_names(names, function_width_);
  }

  void write_step(const ActivityStep& step) const {
    out_ << fmt::format("\n{} to {} ({})\n", time(step.start), time(step.end), format_duration(step.end - step.start));
    std::vector<Cells> lines(2, Cells(1));
    std::vector<std::size_t> widths{subject_width_};
    for (const ActivityColumn* column : columns_) {
      lines[0].emplace_back(column->above);
      lines[1].emplace_back(column->heading);
      widths.push_back(column->width);
    }
    lines[0].emplace_back("hottest");
    lines[1].emplace_back("function");
    const Cells hottest = hottest_functions(step);
    for (const ActivityRow& row : step.rows) {
      const RowInStep figures{row, step.end - step.start, run_.activity.machine.cpus};
      Cells& cells = lines.emplace_back(Cells{subject(row.key)});
      for (const ActivityColumn* column : columns_)
        cells.push_back(options_.wide ? column->format(figures) : fit(*column, figures));
      cells.push_back(hottest[&row - step.rows.data()]);
    }
    write_aligned(lines, widths, 1, options_.wide ? "  " : " ", out_);

    const Counts& counts = step.total.counts;
    if (counts[Metric::throttles] + counts[Metric::throttled_time] != 0) {
      write_prose(fmt::format("The cgroup hit its CPU limit in {}, and was throttled for {}.",
                              format_count(counts[Metric::throttles], "period"),
                              format_duration(counts[Metric::throttled_time])));
    }
    if (counts[Metric::oom_kills] != 0)
      write_prose(fmt::format("The cgroup had {}.", format_count(counts[Metric::oom_kills], "out-of-memory kill")));
  }

  [[nodiscard]] std::string time(std::uint64_t time) const {
    return time_.clock ? format_time(run_, time_, time) : format_time_argument(run_, time_, time);
  }

  void write_processes() const {
    std::vector<const ProcessLife*> by_start;
    for (const ProcessLife& process : run_.activity.processes) by_start.push_back(&process);
    std::ranges::stable_sort(by_start, {}, &ProcessLife::start);
    std::vector<Cells> lines{{"process", "pid", "parent", "start", "end", "status"}};
    for (const ProcessLife* process : by_start) {
      lines.push_back({printable(process->name), std::to_string(process->pid),
                       process->parent == 0 ? "-" : std::to_string(process->parent),
                       process->start ? format_time(run_, time_, *process->start) : "earlier",
                       process->end ? format_time(run_, time_, *process->end) : "later", describe_status(*process)});
    }
    out_ << '\n';
    write_aligned(lines, std::vector<std::size_t>(lines[0].size() - 1), 1, "  ", out_);
  }

  const Request& request_;
  const Run& run_;
  const ActivityOptions& options_;
  const TimeOptions& time_;
  ActivityTable table_;
  FunctionNames names_;
  std::ostream& out_;
  std::size_t width_;
  std::vector<const ActivityColumn*> columns_;
  std::size_t subject_width_ = 0;
  std::size_t function_width_ = SIZE_MAX;
};

}  // namespace

void write_activity(const Request& request, const ActivityOptions& options, const FilterOptions& filter,
                    const TimeOptions& time, std::ostream& out) {
  ActivityView(request, options, filter, time, out).write();
}

}  // namespace stacktap::report
