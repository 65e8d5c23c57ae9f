// The helper beside a running profile: a loop over sources, whose periods go to sinks.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "record/recorder/control_sockets.h"
#include "record/recorder/part_pace.h"
#include "record/sinks/period.h"
#include "record/sinks/sink.h"
#include "record/sources/outside/outside_source.h"
#include "record/system/work_queue.h"
#include "report/symbols/symbolizer.h"

namespace stacktap {

/// Begins the last note of a stopped profile whose file could not be written.
inline constexpr std::string_view kFileNotWritten = "The file named at the start is missing: ";

/// What a command adds to the answers that other helpers get.
struct Answers {
  std::string file;  ///< Where the report will go.
  /// What has gone wrong with the files lately.
  std::function<std::string()> trouble = [] { return ""; };
  /// Called like a sink, before a helper that stopped the profile gets its answer.
  std::function<void(const Period&)> on_stop;
  /// Called like a sink, if it is set. Widens the current period to what the helper is given.
  std::function<report::Profile(report::Profile)> with_history;
};

/// There is one to a process, on its first thread. If that dies, however it does, the targets stop sampling. While it
/// samples, a second thread names frames and calls the sinks.
class Recorder {
 public:
  /// It has the sources that the store's plan calls for. `listener` is where agents join, or empty to listen there.
  explicit Recorder(Fd store_file, Fd listener = {});
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  template <class Kind, class... Arguments>
  Kind& add_source(Arguments&&... arguments) {
    return static_cast<Kind&>(*sources_.emplace_back(std::make_unique<Kind>(std::forward<Arguments>(arguments)...)));
  }
  /// Before the first period closes. `sink` must outlive this.
  void add_sink(Sink& sink) { sinks_.push_back(&sink); }

  /// From now on, parts of a period go to a file there every few seconds.
  void keep_parts_in(JournalPlace place) { place_ = std::move(place); }

  /// The source that samples by perf events alone.
  [[nodiscard]] OutsideSource& outside() const { return *outside_; }

  /// Answers other helpers for `pid`. False if another recorder does.
  bool listen_for(pid_t pid) { return sockets_.listen_for(pid); }

  /// Does one round of work, after waiting a few milliseconds, or until `wake` is readable or `deadline` has come.
  void work(int wake, std::uint64_t deadline);
  /// Takes in what is new in the store, without waiting.
  void update();

  /// Ends sampling. Later calls do nothing.
  void stop();
  [[nodiscard]] bool stopped() const { return stop_time_ != 0; }
  [[nodiscard]] std::uint64_t elapsed() const;

  /// Sends the current period to the sinks, and begins the next with no gap.
  void close_period();
  /// The same, but the period goes nowhere.
  void drop_period();
  /// Calls `use` like a sink, with the current period so far.
  void look(std::function<void(Period)> use);
  /// Calls `job` like a sink, once the sinks have all that was sent so far.
  void after_sinks(std::function<void()> job);
  /// Whether so many periods wait for the sinks that the current one had better grow longer.
  [[nodiscard]] bool sinks_are_behind() const;

  /// Stops, and returns the last period. The sinks are idle from then on.
  [[nodiscard]] Period finish();

  Targets targets;
  Answers answers;

 private:
  /// Gives a snapshot its names when it is called, once, like a sink.
  using Unnamed = std::function<report::Profile()>;

  void catch_up();
  [[nodiscard]] Unnamed take_snapshot(SnapshotBuilder& part);
  [[nodiscard]] report::Profile give_names(report::Snapshot snapshot);
  [[nodiscard]] Unnamed current_part();
  [[nodiscard]] Unnamed end_part(Part part);
  void keep_part_if_due();
  void forget_parts();
  void answer(protocol::Command request, const ControlSockets::Respond& respond);
  [[nodiscard]] std::string status() const;

  ControlSockets sockets_;
  std::vector<std::unique_ptr<Source>> sources_;
  OutsideSource* outside_ = nullptr;
  std::vector<Sink*> sinks_;
  Accounted accounted_;
  std::uint64_t next_sample_ = 0;
  std::uint64_t next_update_ = 0;
  std::uint64_t stop_time_ = 0;
  PartPace pace_;
  JournalPlace place_;
  bool has_kept_parts_ = false;  ///< Of the current period.
  mutable std::mutex trouble_lock_;
  std::string trouble_;  ///< The journal's.

  // For the thread that calls the sinks.
  report::Symbolizer symbolizer_;
  std::vector<std::string> naming_notes_;  ///< Of the current period.
  Journal journal_;
  WorkQueue naming_;  ///< Last, since its jobs use the rest.
};

}  // namespace stacktap
