// The text of `perf script`: for each sample a heading, and below it the frames, leaf first.
#include <fmt/core.h>

#include <map>

#include "report/imports/perf_lines.h"
#include "report/imports/readers.h"
#include "report/model/imported.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostTimedSamples = 16'000'000;
constexpr std::string_view kInlined = " (inlined)";

/// `-F srcline` prints `file:line`, or `module[address]`, below a frame and two blanks in.
bool is_source_line(std::string_view line) {
  if (line.size() < 3 || !line.starts_with("  ") || is_blank(line[2])) return false;
  if (line.ends_with(kInlined)) line.remove_suffix(kInlined.size());
  const std::size_t colon = line.rfind(':');
  return line.ends_with(']') ||
         (colon != std::string_view::npos && (is_decimal(line.substr(colon + 1)) || line.ends_with('?')));
}

bool counts_nanoseconds(std::string_view event) {
  return event.starts_with("cpu-clock") || event.starts_with("task-clock");
}

/// Turns the lines of frames into stacks, and parses each distinct line once.
class CallChains {
 public:
  explicit CallChains(ProfileAssembler& profile) : profile_(profile) {}

  /// False if `line` is no frame.
  bool add_frame(std::string_view line) {
    const auto [text, is_new] = texts_.intern(line);
    if (is_new) {
      const PerfFrame frame = parse_perf_frame(line);
      known_.push_back({frame.text.address, starts_with_address(line), frame.is_inlined});
    }
    if (!known_[text].is_frame) return false;
    profile_.check_depth(chain_.size() + 1);
    chain_.push_back({text, kNone, known_[text].is_inlined});
    return true;
  }

  /// Into the frame last added, whose own name ends the list of such calls.
  void add_inlined_call(std::string_view name) {
    const FrameText host = parse_perf_frame(texts_[chain_.back().text]).text;
    if (name == host.function) return;
    add_frame(fmt::format("{:x} {}{}", host.address, name, kInlined));
    std::swap(chain_.back(), chain_[chain_.size() - 2]);
  }

  /// For the frame last added.
  void add_source(std::string_view line) {
    if (chain_.empty()) return;
    if (line.ends_with(kInlined)) {
      line.remove_suffix(kInlined.size());
      chain_.back().is_inlined = true;
    }
    chain_.back().source = sources_.intern(trim_start(line)).first;
  }

  [[nodiscard]] std::size_t depth() const { return chain_.size(); }

  /// The stack of the frames added since the last one.
  Index take_stack() {
    Index stack = kNone;
    for (std::size_t end = chain_.size(); end > 0;) {
      // An inlined frame names no module. It has that of the real frame at its address.
      Index host = kNone;
      std::size_t start = end;
      for (; start > 0 && known_[chain_[start - 1].text].address == known_[chain_[end - 1].text].address; --start) {
        if (!chain_[start - 1].is_inlined) host = chain_[start - 1].text;
      }
      for (; end > start; --end) stack = profile_.add_node(stack, location_of(chain_[end - 1], host));
    }
    chain_.clear();
    return stack;
  }

 private:
  struct KnownLine {
    std::uint64_t address;
    bool is_frame;
    bool is_inlined;
    Index location = kNone;  ///< Where it has no source line and no host.
  };

  struct Link {
    Index text;
    Index source;
    bool is_inlined;
  };

  Index location_of(const Link& link, Index host) {
    if (!link.is_inlined) host = kNone;
    Index& location = link.source == kNone && host == kNone
                          ? known_[link.text].location
                          : other_locations_.try_emplace({link.text, link.source, host}, kNone).first->second;
    if (location != kNone) return location;
    FrameText frame = parse_perf_frame(texts_[link.text]).text;
    if (host != kNone) frame.module = parse_perf_frame(texts_[host]).text.module;
    if (link.source != kNone) frame.source = sources_[link.source];
    const std::string stand_in = stand_in_for(frame.module);
    frame.unnamed = frame.function.empty();
    if (frame.unnamed) frame.function = stand_in;
    return location = profile_.add_location(frame);
  }

  ProfileAssembler& profile_;
  StringTable texts_;
  std::vector<KnownLine> known_;  ///< By text.
  StringTable sources_;
  std::map<std::tuple<Index, Index, Index>, Index> other_locations_;  ///< By text, source and host.
  std::vector<Link> chain_;
};

class PerfScriptReader {
 public:
  explicit PerfScriptReader(LineReader& lines) : lines_(lines), profile_(lines) {}

  Profile read() && {
    while (const auto line = lines_.next()) read_line(*line);
    end_sample();
    if (run_.events.empty()) lines_.fail("the text ends without a sample: record for longer, or copy it again");
    finish_timeline();
    return std::move(profile_).finish();
  }

 private:
  /// A sample whose frames may be still to come.
  struct OpenSample {
    std::size_t line = 0;
    bool is_doubtful = false;  ///< Its heading could be a title, unless frames follow.
    std::string event = "samples";
    std::string task;
    std::string name;
    std::string frame;    ///< The heading's own.
    PerfHeading heading;  ///< Its views are stale: the strings above stand for them.
  };

  void read_line(std::string_view line) {
    if (line.front() == '\t') return read_frame(line);
    if (line.front() == '#' || line.front() == '|') return read_comment(line);
    if (is_open_ && is_source_line(line) && !headings_.parse(line).time) return read_source(line);
    const PerfHeading heading = headings_.parse(line);
    // An editor may have turned the tab before a frame into blanks, and a web page may have dropped it.
    const bool awaits_frames = is_open_ ? sample_.frame.empty() || has_times_ : damaged_line_ != 0;
    const bool is_in_chain = is_open_ && sample_.frame.empty() && !lines_.follows_blank_line() && line.ends_with(')');
    if ((line.front() == ' ' || is_in_chain) && !heading.time && awaits_frames && starts_with_address(line))
      return read_frame(line);
    end_sample();
    if (heading.is_side_band) {
      ignores_frames_ = true;
    } else if ((has_times_ && !heading.time) || (has_events_ && heading.event.empty())) {
      pass_over(lines_.number());
    } else {
      begin_sample(heading);
    }
  }

  void read_comment(std::string_view line) {
    constexpr std::string_view kCommand = "# cmdline : ";
    if (!line.starts_with(kCommand)) return;
    const std::size_t dashes = line.find(" -- ");
    run_.command = line.substr(dashes == std::string_view::npos ? kCommand.size() : dashes + 4);
  }

  void read_source(std::string_view line) {
    if (chains_.depth() == 0 && !sample_.frame.empty()) chains_.add_frame(sample_.frame);
    chains_.add_source(line);
  }

  void read_frame(std::string_view line) {
    // Without headings, a blank line is all that ends a listing or the frames of a side-band record.
    if (lines_.follows_blank_line() && !has_headings_ && !sample_.heading.has_fields()) ignores_frames_ = false;
    // `function+0x1f:` begins a listing of instructions, as with `-F +brstackinsn`.
    if (line.ends_with(':') && !starts_with_address(line)) ignores_frames_ = true;
    if (ignores_frames_) return;
    if (chains_.depth() > 0 && is_bare_inlined_call(line)) return chains_.add_inlined_call(trim_start(line));
    if (damaged_line_ != 0 && has_headings_) {
      lines_.fail(fmt::format("a frame follows line {}, which is no sample's heading", damaged_line_));
    }
    // Without headings, blank lines part the samples.
    if (lines_.follows_blank_line() && !sample_.heading.has_fields()) end_sample();
    if (!is_open_) {
      sample_ = {.line = lines_.number()};
      is_open_ = true;
    }
    if (lines_.lacks_newline() && frames_name_modules_ && !line.ends_with(')')) refuse_as_cut();
    if (!chains_.add_frame(line)) lines_.fail("a frame must start with its address: give perf script -F +ip");
    frames_name_modules_ = line.ends_with(')');
  }

  void begin_sample(const PerfHeading& heading) {
    if (first_bare_frame_ != 0 && heading.time) {
      lines_.fail(
          fmt::format("the frames from line {} have no heading, so the text is cut at its start", first_bare_frame_));
    }
    if (lines_.lacks_newline() && frames_name_modules_ && !heading.frame.ends_with(')')) refuse_as_cut();
    sample_.line = lines_.number();
    sample_.is_doubtful = !heading.time && heading.frame.empty() && (run_.events.empty() || !heading.tid);
    sample_.event = heading.event.empty() ? "samples" : heading.event;
    sample_.frame = heading.frame;
    sample_.heading = heading;
    sample_.task = heading.task;
    sample_.name = heading.name;
    is_open_ = true;
    ignores_frames_ = false;
    damaged_line_ = 0;
  }

  [[noreturn]] void refuse_as_cut() const { lines_.fail("the text is cut short: copy it again, or delete this line"); }

  void pass_over(std::size_t line) {
    if (lines_.lacks_newline() && line == lines_.number() && has_headings_) refuse_as_cut();
    lines_.skip(line, "it is neither a sample nor a frame");
    damaged_line_ = line;
  }

  void end_sample() {
    if (!std::exchange(is_open_, false)) return;
    if (sample_.is_doubtful && chains_.depth() == 0) return pass_over(sample_.line);
    if (chains_.depth() == 0 && !sample_.frame.empty()) {
      chains_.add_frame(sample_.frame);
      frames_name_modules_ = sample_.frame.ends_with(')');
    }
    const PerfHeading& heading = sample_.heading;
    has_headings_ = has_headings_ || heading.has_fields();
    has_times_ = has_times_ || heading.time;
    has_events_ = has_events_ || !heading.event.empty();
    if (!heading.has_fields() && first_bare_frame_ == 0) first_bare_frame_ = sample_.line;

    const std::uint64_t weight = heading.period.value_or(1);
    const Index total = profile_.add_total({.event = event_of_sample(),
                                            .stack = chains_.take_stack(),
                                            .thread = thread_of_sample(),
                                            .samples = 1,
                                            .weight = weight});
    if (!heading.time) return;
    first_time_ = std::min(first_time_, *heading.time);
    last_time_ = std::max(last_time_, *heading.time);
    if (++timed_samples_ <= kMostTimedSamples) run_.timeline.push_back({*heading.time, weight, total, heading.cpu});
  }

  Index event_of_sample() {
    const std::uint64_t period = sample_.heading.period.value_or(0);
    const auto [event, is_new] = events_.intern(sample_.event);
    if (is_new) {
      if (event == kMostImportedEvents)
        lines_.fail(fmt::format("there are over {} events, which is the limit", kMostImportedEvents));
      const bool is_time = sample_.heading.period && counts_nanoseconds(sample_.event);
      run_.events.push_back({sample_.event, is_time ? "nanoseconds" : "count", period, kFromPerfScript});
    }
    if (run_.events[event].interval != period) run_.events[event].interval = 0;
    return event;
  }

  Index thread_of_sample() {
    if (sample_.task.empty()) return kNone;
    const auto [thread, is_new] = tasks_.intern(sample_.task);
    if (!is_new) return thread;
    Index process = kNone;
    if (const auto pid = sample_.heading.pid) {
      process = processes_.try_emplace(*pid, run_.processes.size()).first->second;
      if (process == run_.processes.size()) run_.processes.push_back({*pid, sample_.name});
      if (pid == sample_.heading.tid) run_.processes[process].name = sample_.name;
    }
    run_.threads.push_back({process, sample_.heading.tid.value_or(0), sample_.name});
    return thread;
  }

  /// perf's clock counts from boot, so the run has no date.
  void finish_timeline() {
    if (timed_samples_ == 0) return;
    run_.duration = last_time_ - first_time_;
    if (timed_samples_ > kMostTimedSamples) {
      run_.timeline = {};
      run_.notes.emplace_back("The file has too many samples to keep their times. Cut it with perf script --time.");
    }
    for (TimedSample& sample : run_.timeline) sample.time -= first_time_;
    if (!std::ranges::is_sorted(run_.timeline, {}, &TimedSample::time))
      std::ranges::stable_sort(run_.timeline, {}, &TimedSample::time);
  }

  LineReader& lines_;
  ProfileAssembler profile_;
  Run& run_ = profile_.run();
  CallChains chains_{profile_};
  PerfHeadingParser headings_;
  StringTable events_;
  StringTable tasks_;
  std::map<std::int32_t, Index> processes_;

  OpenSample sample_;
  bool is_open_ = false;
  bool ignores_frames_ = false;   ///< They belong to a line that is no sample.
  std::size_t damaged_line_ = 0;  ///< One passed over since the last heading.

  // What the samples so far show of the fields that the text has.
  bool has_headings_ = false;
  bool has_times_ = false;
  bool has_events_ = false;
  bool frames_name_modules_ = false;
  std::size_t first_bare_frame_ = 0;

  std::size_t timed_samples_ = 0;
  std::uint64_t first_time_ = UINT64_MAX;
  std::uint64_t last_time_ = 0;
};

}  // namespace

bool looks_like_perf_script(std::string_view line) {
  if (looks_folded(line) && contains(line, ";")) return false;
  const bool is_frame = is_blank(line.front()) && starts_with_address(line);
  if (is_frame && (line.front() == '\t' || !looks_folded(line))) return true;
  const PerfHeading heading = PerfHeadingParser().parse(line);
  return heading.time || (!looks_folded(line) && ((heading.tid && !heading.event.empty()) || !heading.frame.empty()));
}

Profile read_perf_script(LineReader& lines) { return PerfScriptReader(lines).read(); }

}  // namespace stacktap::report
