// `samples`: every sample in time order, laid out as by `perf script`.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "report/analysis/function_names.h"
#include "report/analysis/time/time_range.h"
#include "report/model/imported.h"
#include "report/model/traces.h"
#include "report/source/source_files.h"
#include "report/symbols/elf/elf_file.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/sample_fields.h"
#include "report/views/trace_listing.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

void add_word(std::string& line, std::string_view word) {
  if (!line.empty() && !word.empty()) line += ' ';
  line += word;
}

class SampleListing {
 public:
  SampleListing(const Request& request, const TreeOptions& options, const TimeOptions& time,
                const SourceOptions& sources, const SampleFields& fields)
      : options_(options),
        time_(time),
        profile_(request.profile),
        run_(profile_.run),
        fields_(fields),
        names_(profile_, options),
        sources_(sources, profile_.run.target_user),
        event_(printable(run_.events[request.event].name) + ':'),
        location_texts_(profile_.locations.size()) {
    for (Index thread = 0; thread < run_.threads.size(); ++thread) task_texts_.push_back(describe_task(thread));
  }

  [[nodiscard]] std::string describe(const TimedSample& sample) {
    const Total& total = run_.totals[sample.total];
    std::string text = total.thread == kNone ? describe_task(kNone) : task_texts_[total.thread];
    if (fields_.cpu) add_word(text, sample.cpu == kNone ? "[-01]" : fmt::format("[{:03}]", sample.cpu));
    if (fields_.time) add_word(text, fmt::format("{:>11}:", format_time(run_, time_, sample.time)));
    if (fields_.weight) add_word(text, fmt::format("{:>10}", sample.weight));
    if (fields_.event) add_word(text, event_);
    if (total.stack == kNone) return text + (fields_.stack ? "\n\n" : "\n");

    const Index leaf = run_.stacks[total.stack].location;
    if (!fields_.stack) add_word(text, location_text(leaf));
    const std::string& instruction = profile_.locations[leaf].instruction;
    if (fields_.insn) add_word(text, "insn: " + (instruction.empty() ? "-" : to_hex(instruction, " ")));
    if (!fields_.stack)
      return text.append(source_lines(profile_.locations[leaf], 0)).append(trace_of(total)).append("\n");

    stack_.clear();
    for (Index node = total.stack; node != kNone; node = run_.stacks[node].parent) {
      stack_.push_back(run_.stacks[node].location);
    }
    if (options_.reverse) std::ranges::reverse(stack_);
    for (const Index location : stack_) text += location_text(location);
    return text.append(trace_of(total)).append("\n\n");
  }

 private:
  [[nodiscard]] std::string trace_of(const Total& total) {
    return fields_.trace && total.trace != kNone ? traces_.describe(run_.traces[total.trace]) : "";
  }

  [[nodiscard]] std::string describe_task(Index index) const {
    const Thread thread = index == kNone ? Thread{.tid = -1} : run_.threads[index];
    const std::int32_t pid = thread.process == kNone ? -1 : run_.processes[thread.process].pid;
    std::string text;
    if (fields_.comm) text = thread.name.empty() ? "[unknown]" : printable(thread.name);
    if (fields_.comm && !fields_.stack) text = fmt::format("{:>15}", text);
    if (fields_.pid && fields_.tid) {
      add_word(text, fmt::format("{}/{}", pid, thread.tid));
    } else if (fields_.pid || fields_.tid) {
      add_word(text, std::to_string(fields_.pid ? pid : thread.tid));
    }
    return text;
  }

  /// In a stack, perf says `(inlined)` in place of the module.
  [[nodiscard]] std::string describe_frame(const Location& location, std::size_t frame) const {
    const bool inlined = frame + 1 < location.functions.size();
    std::string text = fields_.ip ? fmt::format("{:>16x}", location.address) : "";
    if (fields_.sym) add_word(text, printable(names_.shown(location.functions[frame])));
    if (inlined && (fields_.sym || fields_.stack)) add_word(text, "(inlined)");
    if (fields_.dso && !(inlined && fields_.stack)) {
      add_word(text, fmt::format("({})", location.module == kNone ? "[unknown]"
                                                                  : printable(profile_.modules[location.module].path)));
    }
    return text;
  }

  /// Each starts with a line break.
  std::string source_lines(const Location& location, std::size_t frame) {
    const SourceLine line = line_of(location, frame);
    std::string text;
    if (fields_.srcline) text = "\n  " + (line.file == kNone ? "??:0" : printable(brief_place(profile_, line)));
    const auto source = fields_.srccode && line.file != kNone ? sources_.find(profile_.files[line.file]) : nullptr;
    if (const auto code = source ? source->line(line.number) : std::nullopt) {
      text += fmt::format("\n|{:<8} {}", line.number, printable_code(*code));
    }
    return text;
  }

  /// With `stack`, the lines of all its frames; else its innermost frame.
  const std::string& location_text(Index index) {
    const Location& location = profile_.locations[index];
    std::string& text = location_texts_[index];
    if (!text.empty()) return text;
    if (!fields_.stack) return text = describe_frame(location, 0);
    const std::size_t count = location.functions.size();
    for (std::size_t step = 0; step < count; ++step) {
      const std::size_t frame = options_.reverse ? count - 1 - step : step;
      text.append("\n\t").append(describe_frame(location, frame)).append(source_lines(location, frame));
    }
    return text;
  }

  const TreeOptions& options_;
  const TimeOptions& time_;
  const Profile& profile_;
  const Run& run_;
  SampleFields fields_;
  FunctionNames names_;
  SourceFiles sources_;
  TraceListing traces_{profile_, names_, sources_};
  std::string event_;
  std::vector<std::string> task_texts_;
  std::vector<std::string> location_texts_;
  std::vector<Index> stack_;
};

}  // namespace

void write_samples(const Request& request, const TreeOptions& options, const TimeOptions& time,
                   const SourceOptions& sources, const std::string& fields, std::ostream& out) {
  const Run& run = request.profile.run;
  const auto is_shown = [&](const TimedSample& sample) { return run.totals[sample.total].event == request.event; };
  const auto timed = static_cast<std::uint64_t>(std::ranges::count_if(run.timeline, is_shown));
  std::uint64_t taken = 0;
  for (const Total& total : run.totals) taken += total.event == request.event ? total.samples : 0;
  SampleFields chosen = parse_sample_fields(fields);
  if (timed == 0 && has_traces(run) && is_imported(run.events[request.event])) {
    // Branch stacks come with no more than their addresses.
    chosen.comm = chosen.pid = chosen.tid = chosen.cpu = chosen.time = false;
    SampleListing listing(request, options, time, sources, chosen);
    for (Index total = 0; total < run.totals.size(); ++total) {
      if (run.totals[total].trace != kNone && is_shown({.total = total})) out << listing.describe({0, 1, total});
    }
    return;
  }
  if (taken == 0) {
    out << "# " << no_samples_message(request) << '\n';
  } else if (timed == 0) {
    throw std::runtime_error(fmt::format(
        "the profile has no times for its {} samples, so they cannot be listed: -o traces gives their stacks",
        printable(run.events[request.event].name)));
  } else if (timed < taken && counts_samples(run.events[request.event])) {
    out << fmt::format("# Only {} of {} have a time, and are listed.\n", format_count(timed),
                       format_count(taken, "sample"));
  }
  SampleListing listing(request, options, time, sources, chosen);
  for (const TimedSample& sample : run.timeline) {
    if (is_shown(sample)) out << listing.describe(sample);
  }
}

}  // namespace stacktap::report
