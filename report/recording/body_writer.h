// Writes the fields of one body of a recording.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "report/model/code_interner.h"
#include "report/recording/pprof_writer.h"

namespace stacktap::report {

/// What a run's parts add up to so far. Each part holds this in place of its own share, so that a reader of some parts
/// has the figures that a range takes from the whole run.
struct RunSums {
  struct OfEvent {
    std::vector<Loss> losses;
    std::uint64_t weight = 0;
    std::uint64_t timed_weight = 0;
    std::uint64_t timed_samples = 0;
  };

  void add(const Run& part);

  std::vector<OfEvent> events;
  std::vector<Span> spans;  ///< Without their calls.
  std::uint64_t timeline_start = 0;
  std::uint64_t duration = 0;
};

class BodyWriter : PprofWriter {
 public:
  /// The body's strings are numbered from `first_string`.
  BodyWriter(const Profile& profile, std::uint64_t first_string)
      : PprofWriter(profile, Reader::stacktap, first_string) {}

  /// What pprof takes only once in a file.
  void write_head(const Run& run);
  /// The code after the first `known`, and the amendments to that before.
  void write_code_after(schema::CodeCounts known, const CodeInterner::Amended& amended);
  /// The processes and threads of `run`, and its activity with `usages`.
  void write_tasks(const Run& run, std::uint64_t timeline_start, std::span<const Usage* const> usages);

  /// All of the profile's run but its tasks and times. `locations` has the index in the file of each location, unless
  /// it is empty. Returns the position of each total.
  std::vector<Index> write_part(const RunSums& sums, std::span<const Index> locations, bool is_last);
  void write_timeline(std::span<const TimedSample> timeline, const std::vector<Index>& positions);
  void write_usage_slice(std::span<const Usage* const> usages);

  using PprofWriter::finish;
  using PprofWriter::next_string;

 private:
  void write_events(const RunSums& sums);
  void write_label_sets();
  std::vector<Index> write_samples(bool is_last);
  void write_total(Field field, const Total& total, std::span<const std::uint64_t> values);
  void write_stretch(const Stretch& stretch);
  void write_span(const Span& span, std::vector<Call> calls);
};

}  // namespace stacktap::report
