// Profiles as the chunks of a recording.
#include <algorithm>
#include <map>
#include <stdexcept>

#include "report/model/part_joiner.h"
#include "report/recording/body_writer.h"
#include "report/recording/recording.h"

namespace stacktap::report {
namespace {

// A range reads whole slices. These take a few milliseconds each, and their labels under 1% of the file.
constexpr std::size_t kTimedSamplesInSlice = 1U << 16U;
constexpr std::size_t kUsagesInSlice = 1U << 14U;

/// Past this, the writer forgets the processes and threads so far. A range may then miss a later change of name.
constexpr std::size_t kMostRememberedTasks = 1U << 16U;

constexpr std::string_view kJitName = "[jit]";

schema::CodeCounts counts_of(const Profile& code) {
  return {static_cast<Index>(code.modules.size()), static_cast<Index>(code.functions.size()),
          static_cast<Index>(code.locations.size())};
}

void cover(BodyLabel& label, std::uint64_t from, std::uint64_t to) {
  // The file's times are rounded to ticks.
  label.earliest = std::min(label.earliest, from - std::min(from, schema::kNanosecondsPerTick));
  label.latest = std::max(label.latest, to + schema::kNanosecondsPerTick);
}

/// An entry of an event that measures time may be a wait, which began its weight earlier.
void cover(BodyLabel& label, const Run& run, std::span<const TimedSample> timeline) {
  std::vector<std::uint8_t> may_wait;
  for (const Event& event : run.events) may_wait.push_back(measures_time(event) ? 1 : 0);
  for (const TimedSample& sample : timeline) {
    const std::uint64_t length = may_wait[run.totals[sample.total].event] != 0 ? sample.weight : 0;
    cover(label, sample.time - std::min(sample.time, length), sample.time);
  }
}

void cover(BodyLabel& label, std::span<const Usage* const> usages) {
  for (const Usage* usage : usages) cover(label, usage->start, usage->end);
}

template <typename Entry>
std::span<Entry> take_slice(std::span<Entry>& rest, std::size_t most) {
  const auto slice = rest.first(std::min(most, rest.size()));
  rest = rest.subspan(slice.size());
  return slice;
}

/// By module: for generated code the image that ran it, since an address there means nothing in another; else kNone.
std::vector<Index> owners_of_jit_code(const Profile& part) {
  const Run& run = part.run;
  std::vector<Index> owners(part.modules.size(), kNone);
  if (std::ranges::count(part.modules, kJitName, &Module::path) == 0) return owners;
  std::vector<Index> jit_of_stack;
  for (const StackNode& node : run.stacks) {
    const Index module = part.locations[node.location].module;
    const bool is_jit = module != kNone && part.modules[module].path == kJitName;
    jit_of_stack.push_back(is_jit ? module : translate(jit_of_stack, node.parent));
  }
  for (const Total& total : run.totals) {
    const Index module = translate(jit_of_stack, total.stack);
    if (module != kNone && total.thread != kNone && run.threads[total.thread].process != kNone)
      owners[module] = run.processes[run.threads[total.thread].process].image;
  }
  return owners;
}

}  // namespace

/// Where a file ends, and so what its next body follows.
class FileEnd {
 public:
  explicit FileEnd(Compression compression) : compression_(compression) {}

  /// `changes` are to processes and threads. Empty if there is nothing new.
  std::string add_tables(const Profile& code, const CodeInterner::Amended& amended, const Run& part,
                         const Run& changes) {
    BodyWriter body(code, strings_);
    if (sequence_ == 0) body.write_head(part);
    body.write_code_after(code_, amended);
    body.write_tasks(changes, 0, {});
    std::string packed = pack(std::move(body), label_for(BodyKind::tables, part));
    code_ = counts_of(code);
    return packed;
  }

  std::string add_part(const Profile& part, std::span<const Index> locations, bool is_last) {
    const Run& run = part.run;
    std::vector<const Usage*> ordered;
    for (const Usage& usage : run.activity.usages) ordered.push_back(&usage);
    if (!run.activity.recorded()) ordered.clear();
    std::span<const Usage* const> usages = ordered;
    std::span<const TimedSample> timeline = run.timeline;

    BodyLabel label = label_for(BodyKind::samples, run);
    const BodyLabel of_slices = label_for(BodyKind::times, run);
    cover(label, run, timeline);
    cover(label, usages);
    for (const Span& span : run.spans) {
      for (const Call& call : span.calls) cover(label, std::min(call.end, run.duration), call.end);
    }
    sums_.add(run);
    BodyWriter body(part, strings_);
    const std::vector<Index> positions = body.write_part(sums_, locations, is_last);
    const bool is_sliced = timeline.size() > kTimedSamplesInSlice || usages.size() > kUsagesInSlice;
    body.write_tasks(run, sums_.timeline_start, is_sliced ? usages.first(0) : usages);
    if (!is_sliced) {
      body.write_timeline(timeline, positions);
      label.timed_samples = static_cast<std::uint32_t>(timeline.size());
      label.usages = static_cast<std::uint32_t>(usages.size());
      label.is_last = is_last ? 1 : 0;
      return pack(std::move(body), label);
    }

    label.slices = static_cast<std::uint32_t>((timeline.size() + kTimedSamplesInSlice - 1) / kTimedSamplesInSlice +
                                              (usages.size() + kUsagesInSlice - 1) / kUsagesInSlice);
    std::string packed = pack(std::move(body), label);
    std::ranges::stable_sort(ordered, {}, &Usage::end);
    while (!timeline.empty() || !usages.empty()) {
      BodyWriter slice(part, strings_);
      label = of_slices;
      if (usages.empty() || (!timeline.empty() && timeline.front().time < usages.front()->end)) {
        const auto samples = take_slice(timeline, kTimedSamplesInSlice);
        slice.write_timeline(samples, positions);
        cover(label, run, samples);
        label.timed_samples = static_cast<std::uint32_t>(samples.size());
        label.begin = samples.front().time;
      } else {
        const auto some = take_slice(usages, kUsagesInSlice);
        slice.write_usage_slice(some);
        cover(label, some);
        label.usages = static_cast<std::uint32_t>(some.size());
        label.begin = some.front()->end;
      }
      label.is_last = is_last && timeline.empty() && usages.empty() ? 1 : 0;
      packed += pack(std::move(slice), label);
    }
    return packed;
  }

  [[nodiscard]] std::uint64_t time() const { return sums_.duration; }

 private:
  [[nodiscard]] BodyLabel label_for(BodyKind kind, const Run& part) const {
    return {.kind = kind,
            .start_time = part.start_time,
            .begin = sums_.duration,
            .end = part.duration,
            .code_before = code_};
  }

  std::string pack(BodyWriter&& body, BodyLabel label) {
    label.first_string = std::exchange(strings_, body.next_string());
    const std::string bytes = std::move(body).finish();
    if (bytes.empty()) return {};
    label.sequence = sequence_++;
    return pack_body(label, bytes, compression_);
  }

  Compression compression_;
  std::uint32_t sequence_ = 0;
  std::uint64_t strings_ = 0;
  schema::CodeCounts code_;
  RunSums sums_;
};

struct RecordingWriter::State {
  /// A program may write its map of generated code late, even at its exit.
  void name_jit_code(const Profile& part, const std::vector<Index>& owners, const std::vector<Index>& locations) {
    for (Index index = 0; index < locations.size(); ++index) {
      const Location& location = part.locations[index];
      if (translate(owners, location.module) == kNone || location.functions.size() != 1) continue;
      const std::pair place(code.code().locations[locations[index]].module, location.address);
      if (!part.functions[location.functions[0]].named) {
        unnamed.emplace(place, locations[index]);
      } else if (const auto earlier = unnamed.extract(place)) {
        code.rename(earlier.mapped(), locations[index]);
      }
    }
  }

  Run changes_to_tasks(const Run& part) {
    const Run& known = tasks.tasks();
    const auto count = [](const Run& run) {
      return run.processes.size() + run.threads.size() + run.activity.processes.size() + run.activity.threads.size();
    };
    if (count(known) > std::max(kMostRememberedTasks, 2 * count(part))) tasks = {};
    Run changes;
    tasks.add(part, &changes, end.time());
    return changes;
  }

  CodeInterner code;
  std::map<std::pair<Index, std::uint64_t>, Index> unnamed;  ///< Locations of generated code, by module and address.
  TaskJoiner tasks;
  FileEnd end{Compression::keep_up};
  FileEnd end_of_tables{Compression::keep_up};
  std::optional<std::pair<std::int64_t, std::size_t>> start_and_events;
};

RecordingWriter::RecordingWriter() : state_(std::make_unique<State>()) {}
RecordingWriter::RecordingWriter(RecordingWriter&&) noexcept = default;
RecordingWriter& RecordingWriter::operator=(RecordingWriter&&) noexcept = default;
RecordingWriter::~RecordingWriter() = default;

RecordingWriter::Chunk RecordingWriter::encode(const Profile& part, bool is_last) {
  State& state = *state_;
  const std::pair start_and_events(part.run.start_time, part.run.events.size());
  if (state.start_and_events.value_or(start_and_events) != start_and_events)
    throw std::invalid_argument("the parts of a recording differ in their start or their events");
  state.start_and_events = start_and_events;

  const std::vector<Index> owners = owners_of_jit_code(part);
  const std::vector<Index> locations = state.code.add(part, owners);
  state.name_jit_code(part, owners, locations);
  Chunk chunk{
      state.end.add_tables(state.code.code(), state.code.take_amended(), part.run, state.changes_to_tasks(part.run))};
  state.end_of_tables = state.end;
  chunk.samples = state.end.add_part(part, locations, is_last);
  return chunk;
}

void RecordingWriter::take_back_samples() { state_->end = state_->end_of_tables; }

std::string encode_recording(const Profile& profile) {
  FileEnd end(Compression::small);
  std::string bytes = end.add_tables(profile, {}, profile.run, {});
  return bytes.append(end.add_part(profile, {}, /*is_last=*/true));
}

}  // namespace stacktap::report
