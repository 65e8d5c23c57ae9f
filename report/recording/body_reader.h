// Reads the fields of a recording's bodies. All throws std::runtime_error or a protozero::exception on bad input.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/recording/pprof_reader.h"
#include "report/recording/recording_activity.h"

namespace stacktap::report {

class BodyReader : PprofReader {
 public:
  explicit BodyReader(std::size_t file_size) : PprofReader({}, file_size) {}

  /// The calls below read `bytes`, which must outlive them.
  using PprofReader::open_body;

  /// Adds the body's code to that of the bodies before.
  void read_code_and_amendments();
  using PprofReader::stand_in_for_lost_code;

  /// Of the run up to the end of this part.
  struct EventSums {
    std::uint64_t weight = 0;
    std::uint64_t timed_weight = 0;
    std::uint64_t timed_samples = 0;
  };
  [[nodiscard]] std::vector<EventSums> read_event_sums();
  [[nodiscard]] bool has_spans() const { return !root_.bytes(Field::span).empty(); }

  /// The processes and threads, and those of the activity.
  [[nodiscard]] Run read_tasks(std::uint64_t duration);

  /// All of a part but its stacks, which are shared, and its timeline and usages.
  [[nodiscard]] Run read_part(std::uint64_t duration);

  // These are of the latest part.
  [[nodiscard]] std::vector<TimedSample> read_timeline();
  [[nodiscard]] std::vector<Usage> read_usages();

  /// `run` gets the stacks and the code.
  [[nodiscard]] Profile finish(Run run) &&;

  /// A recording of version 1 is one body with everything.
  [[nodiscard]] Profile read_whole() &&;

  using PprofReader::refund;

 private:
  template <typename Fields>
  void read_each(Field field, void (BodyReader::*read_one)(Message<Fields>));
  void read_tasks_into_run(std::uint64_t duration);
  void read_method();
  void read_event(Message<schema::Event> message);
  void read_process(Message<schema::Process> message);
  void read_thread(Message<schema::Thread> message);
  void read_target_user(Message<schema::User> message);
  void read_label_set(Message<schema::LabelSet> message);
  Total read_place(Message<schema::Sample> message);
  void read_wait(Message<schema::Sample> message);
  void read_heap_place(Message<schema::Sample> message);
  void read_sample(Message<schema::Sample> message);
  void read_stretch(Message<schema::Stretch> message);
  void read_span(Message<schema::Span> message);

  std::vector<std::uint64_t> intervals_;  ///< By total of the latest part.
  UsageBounds usage_bounds_;
  std::uint64_t heap_sum_ = 0;  ///< Views add lifetimes up unchecked.
};

}  // namespace stacktap::report
