// The helper beside a running profile: it holds the store, does all that is heavy, and answers other helpers.
#pragma once

#include <poll.h>

#include <deque>
#include <functional>
#include <list>

#include "attach/control/attachment.h"
#include "record/period/notices.h"
#include "record/processes/module_files.h"
#include "record/recorder/control_sockets.h"
#include "record/sources/activity/activity_monitor.h"
#include "record/sources/fault_totals.h"
#include "record/sources/perf_sampler.h"
#include "record/sources/wall_sampler.h"
#include "report/symbols/symbolizer.h"

namespace stacktap {

/// Begins the last note of a stopped profile whose file could not be written.
inline constexpr std::string_view kFileNotWritten = "The file named at the start is missing: ";

/// A store for a profile that this process will record.
[[nodiscard]] Fd make_store(const Plan& plan);

/// There is one to a process, on its first thread. If that dies, however it does, the targets stop sampling.
class Recorder {
 public:
  /// `listener` is at the address in the store's settings, or empty for the recorder to listen there.
  explicit Recorder(Fd store_file, Fd listener = {});
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  [[nodiscard]] const store::Store& store() const { return store_; }
  [[nodiscard]] const TrackedProcesses& processes() const { return processes_; }
  [[nodiscard]] protocol::Ticket ticket() const;

  /// Profiles a running process, and its descendants if the plan says so. Throws if `pid` itself cannot be.
  void attach(pid_t pid, const InjectOptions& options);
  /// Waits, for at most two seconds, until the attached threads that are running are all sampled.
  void catch_up_with_threads();
  /// Answers for a process that has not joined yet.
  void listen_for(pid_t pid) { sockets_.listen_for(pid); }

  /// Does one round of work, after waiting a few milliseconds, or until `wake` is readable or `deadline` has come.
  void work(int wake, std::uint64_t deadline);

  /// Ends sampling. Later calls do nothing.
  void stop();
  [[nodiscard]] bool stopped() const { return stop_time_ != 0; }

  /// Whether every process has been gone long enough for a child of the last to have joined.
  [[nodiscard]] bool targets_ended() const;
  /// Nanoseconds since any process was seen to run.
  [[nodiscard]] std::uint64_t idle_time() const;

  [[nodiscard]] std::uint64_t elapsed() const;
  [[nodiscard]] std::uint64_t samples() const { return store_.samples(); }
  void note(std::string sentence) { notices_.add(std::move(sentence)); }
  /// CPU time that the kernel has charged to the targets, including some that no agent saw.
  void count_cpu(std::uint64_t at_least) { known_cpu_ = at_least; }
  /// A child of this process was reaped.
  void note_exit(pid_t pid, int status) { activity_.note_exit(pid, status); }

  /// Of the current period, which is the whole run unless `close_period` is called.
  [[nodiscard]] report::Profile profile();

  /// Returns the current period, and begins the next with no gap. The plan must have periods.
  [[nodiscard]] report::Profile close_period();

  std::string command;
  std::string file;  ///< Where the report will go, for another helper that asks.
  /// Called before a helper that stopped the profile gets its answer.
  std::function<void(const report::Profile&)> on_stop_request;
  /// Widens the current period to what another helper is given.
  std::function<report::Profile(report::Profile)> with_history = std::identity();
  std::string trouble;  ///< What has gone wrong with the files lately, for another helper that asks.

 private:
  void drain();
  void update();
  void attach_children(pid_t parent, const InjectOptions& options);
  [[nodiscard]] Fd answer(protocol::Command request);
  [[nodiscard]] std::string status() const;
  void carry_live_blocks_once();
  void forget_timeline_of(const store::Store& period);
  /// `period` is a view of the store. `closes` is for the last look at it.
  [[nodiscard]] report::Profile take_profile(const store::Store& period, std::uint64_t end,
                                             const std::vector<OpenWait>& waits, bool closes);
  void describe_sources(report::Run& run) const;
  /// Waits for locks that have not ended yet.
  [[nodiscard]] std::vector<OpenWait> open_waits() const;

  Fd store_file_;
  store::Store store_;
  std::int64_t start_date_;
  TrackedProcesses processes_{store_};
  ModuleFiles modules_{store_, processes_};
  OutsideStacks outside_stacks_{store_, processes_};
  PerfSampler perf_{store_, processes_, outside_stacks_};
  WallSampler wall_{store_, processes_, outside_stacks_};
  FaultTotals faults_{store_.settings().plan, processes_};
  ActivityMonitor activity_{store_, processes_};
  ControlSockets sockets_;
  std::list<Attachment> attachments_;
  Notices notices_;
  report::Symbolizer symbolizer_;
  store::Ring<store::LogRecord>::Cursor log_cursor_;
  std::vector<store::Ring<store::TimelineRecord>::Cursor> timeline_cursors_;
  std::deque<store::TimelineRecord> timeline_;
  Accounted accounted_{.until = store_.settings().start_time};
  bool has_live_blocks_to_carry_ = false;
  std::uint64_t paused_time_ = 0;  ///< In the current period.
  std::uint64_t timeline_dropped_until_ = 0;
  std::uint64_t pause_ = 0;
  std::uint64_t updated_at_ = 0;
  std::uint64_t last_alive_ = 0;
  std::uint64_t stop_time_ = 0;
  std::uint64_t known_cpu_ = 0;
  std::vector<OpenWait> waits_at_stop_;
};

}  // namespace stacktap
