#include "record/recorder/recorder.h"

#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "record/sources/activity/activity_monitor.h"
#include "record/sources/agent_notes.h"
#include "record/sources/branch_traces.h"
#include "record/sources/deadlock_watch.h"
#include "record/sources/heap_watcher.h"
#include "record/sources/idle_waits.h"
#include "record/sources/jvm_facts.h"
#include "record/sources/live_blocks.h"
#include "record/sources/lock_waits.h"
#include "record/sources/outside/handovers.h"
#include "record/sources/outside/ring_sampler.h"
#include "record/sources/perf_sampler.h"
#include "record/sources/python_thread_namer.h"
#include "record/sources/spans/api_spans.h"
#include "record/sources/timeline.h"
#include "record/sources/wall_sampler.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "report/report.h"

namespace stacktap {
namespace {

/// Has the kernel mark `word` when this thread dies, or nothing if it is null. The list itself stays in private memory,
/// out of the targets' reach.
bool mark_at_death(std::atomic<std::uint32_t>* word) {
  static robust_list entry;
  static robust_list_head head;
  entry.next = &head.list;
  head.list.next = word != nullptr ? &entry : &head.list;
  head.futex_offset = reinterpret_cast<std::intptr_t>(word) - reinterpret_cast<std::intptr_t>(&entry);
  if (word != nullptr) *word = static_cast<std::uint32_t>(gettid());
  return syscall(SYS_set_robust_list, &head, sizeof head) == 0;
}

OutsideSource& add_sources(Recorder& recorder) {
  Targets& targets = recorder.targets;
  const Plan& plan = targets.plan();
  auto& notes = recorder.add_source<AgentNotes>(targets);
  if (plan.records(Event::lock)) recorder.add_source<LockWaits>(targets);
  if (plan.tracks_live) recorder.add_source<LiveBlocks>(targets);
  if (plan.tracks_live) recorder.add_source<HeapWatcher>(targets);
  recorder.add_source<PerfSampler>(targets);
  auto& outside = recorder.add_source<RingSampler>(targets);
  notes.set_taker(std::bind_front(&Handovers::take, &recorder.add_source<Handovers>(targets, outside)));
  auto& timeline = recorder.add_source<Timeline>(targets);
  if (plan.records(Event::wall)) {
    timeline.set_observer(std::bind_front(&WallSampler::see, &recorder.add_source<WallSampler>(targets)));
  } else {
    recorder.add_source<IdleWaits>(targets);
    if (plan.records(Event::lock)) recorder.add_source<WallSampler>(targets);
  }
  if (plan.records(Event::trace)) recorder.add_source<BranchTraces>(targets);
  recorder.add_source<DeadlockWatch>(targets);
  recorder.add_source<PythonThreadNamer>(targets);
  recorder.add_source<JvmFacts>(targets);
  recorder.add_source<ApiSpans>(targets);
  recorder.add_source<ActivityMonitor>(targets);
  return outside;
}

}  // namespace

Recorder::Recorder(Fd store_file, Fd listener)
    : targets(std::move(store_file)),
      sockets_(listener ? std::move(listener) : Fd(protocol::listen_at(targets.ticket().address())),
               targets.store.settings().secret),
      accounted_(targets.store.settings().start_time),
      pace_(targets.store) {
  allow_many_descriptors();
  sockets_.listen_for(targets.store.settings().root_pid);
  store::Header& header = targets.store.header();
  if (!mark_at_death(&header.recorder_futex)) fail_with_errno("cannot register a robust futex");
  header.recorder_pid = getpid();
  header.recorder_fd = targets.store_file.get();
  outside_ = &add_sources(*this);
}

Recorder::~Recorder() {
  stop();
  naming_.wait();
  targets.store.header().recorder_futex = FUTEX_OWNER_DIED;
  mark_at_death(nullptr);
}

void Recorder::update() {
  targets.processes.update();
  targets.modules.update();
  if (stopped()) return;
  targets.file_rules.update();
  for (const auto& source : sources_) source->update();
  targets.stacks.forget_ended_processes();
  sockets_.follow(targets.processes);
}

void Recorder::work(int wake, std::uint64_t deadline) {
  // It wakes often at first, since a short program's modules and threads are soon gone.
  const std::uint64_t start = now();
  const std::uint64_t pause = std::min(std::clamp(elapsed() / 4, kMillisecond, 20 * kMillisecond),
                                       stopped() ? UINT64_MAX : next_sample_ - std::min(next_sample_, start));
  sockets_.serve(wake, std::min(pause, deadline - std::min(deadline, start)), std::bind_front(&Recorder::answer, this));

  if (now() >= next_update_ || targets.processes.has_newcomers()) {
    update();
    // An update takes up to a microsecond for each thread, so thousands of them get one less often.
    next_update_ = now();
    targets.store.header().used_slots.for_each([&](std::uint32_t /*slot*/) { next_update_ += pause / 200; });
  }
  if (stopped()) return;
  next_sample_ = Source::kNever;
  for (const auto& source : sources_) next_sample_ = std::min(next_sample_, source->sample());
  keep_part_if_due();
}

void Recorder::catch_up() {
  update();
  if (stopped()) return;
  targets.processes.check_users();
  for (const auto& source : sources_) source->catch_up();
}

void Recorder::stop() {
  if (stopped()) return;
  catch_up();
  for (const auto& source : sources_) source->wind_down();
  targets.store.header().stopped = 1;
  stop_time_ = targets.processes.living().empty() ? targets.processes.last_alive() : now();
  for (const auto& source : sources_) source->stop(stop_time_);
  sockets_.close_all();
}

std::uint64_t Recorder::elapsed() const {
  return (stopped() ? stop_time_ : now()) - targets.store.settings().start_time;
}

report::Profile Recorder::give_names(report::Snapshot snapshot) {
  // Here, since many samples would hold up the thread that samples.
  std::ranges::stable_sort(snapshot.run.timeline, {}, &report::TimedSample::time);
  std::vector<std::string> notes = std::exchange(snapshot.run.notes, {});
  report::Profile profile = symbolizer_.symbolize(std::move(snapshot));
  // A part has the notes of its whole period, also on modules that only an earlier part has met.
  for (std::string& note : profile.run.notes) {
    if (std::ranges::count(naming_notes_, note) == 0) naming_notes_.push_back(std::move(note));
  }
  notes.insert(notes.end(), naming_notes_.begin(), naming_notes_.end());
  profile.run.notes = std::move(notes);
  return profile;
}

Recorder::Unnamed Recorder::take_snapshot(SnapshotBuilder& part) {
  for (const auto& source : sources_) source->fill(part);
  return
      [this, taken = std::make_shared<OpenSnapshot>(part.finish())] { return give_names(std::move(taken->snapshot)); };
}

Recorder::Unnamed Recorder::current_part() {
  catch_up();
  SnapshotBuilder part(targets, targets.store, accounted_, stopped() ? stop_time_ : now());
  return take_snapshot(part);
}

Recorder::Unnamed Recorder::end_part(Part part) {
  part == Part::last ? catch_up() : update();
  const std::uint64_t end = now();
  const store::Store closed = targets.turn_part(part);
  for (const auto& source : sources_)
    source->enter_part(closed, part == Part::last ? std::optional(end) : std::nullopt);
  pace_.begin_part(targets.store);
  SnapshotBuilder builder(targets, closed, accounted_, end, part);
  Unnamed unnamed = take_snapshot(builder);
  accounted_ = builder.accounted();
  for (const auto& source : sources_) source->forget_part();
  has_kept_parts_ = part == Part::inner;
  if (part == Part::inner) return unnamed;
  accounted_.end_period();
  for (const auto& source : sources_) source->forget_period(end);
  return unnamed;
}

void Recorder::keep_part_if_due() {
  if (!pace_.is_due(targets.store, static_cast<bool>(place_.create), naming_.size())) return;
  after_sinks([this, place = place_, unnamed = end_part(Part::inner)] {
    journal_.add(unnamed(), place);
    const std::lock_guard held(trouble_lock_);
    trouble_ = journal_.trouble();
  });
}

void Recorder::forget_parts() {
  journal_.clear();
  naming_notes_.clear();
  const std::lock_guard held(trouble_lock_);
  trouble_.clear();
}

void Recorder::after_sinks(std::function<void()> job) {
  if (!stopped()) return naming_.post(std::move(job));
  naming_.wait();
  job();
}

bool Recorder::sinks_are_behind() const {
  constexpr std::size_t kMostWaitingPeriods = 8;
  return naming_.size() >= kMostWaitingPeriods;
}

void Recorder::close_period() {
  after_sinks([this, unnamed = end_part(Part::last)] {
    const std::unique_ptr<Recorder, void (*)(Recorder*)> however_it_ends(this,
                                                                         [](Recorder* self) { self->forget_parts(); });
    const report::Profile period = Period(journal_, unnamed()).profile();
    for (Sink* sink : sinks_) sink->take(period);
  });
}

void Recorder::drop_period() {
  const bool has_kept_parts = has_kept_parts_;
  static_cast<void>(end_part(Part::last));
  if (has_kept_parts) after_sinks([this] { forget_parts(); });
}

void Recorder::look(std::function<void(Period)> use) {
  after_sinks([this, use = std::move(use), unnamed = current_part()] { use({journal_, unnamed()}); });
}

Period Recorder::finish() {
  stop();
  naming_.wait();
  return {journal_, current_part()()};
}

std::string Recorder::status() const {
  nlohmann::ordered_json events = nlohmann::ordered_json::array();
  for (const Event event : targets.plan().events()) events.push_back(info_of(event).name);
  const std::lock_guard held(trouble_lock_);
  const std::string trouble = answers.trouble();
  const nlohmann::ordered_json status{{"state", targets.store.paused() ? "paused" : "running"},
                                      {"events", events},
                                      {"seconds", seconds_of(elapsed())},
                                      {"samples", targets.store.samples()},
                                      {"processes", targets.processes.living().size()},
                                      {"recorder", getpid()},
                                      {"file", answers.file},
                                      {"trouble", trouble.empty() ? trouble_ : trouble}};
  return status.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void Recorder::answer(protocol::Command request, const ControlSockets::Respond& respond) {
  using protocol::Command;
  if (request == Command::join) return respond([this] { return Fd(dup(targets.store_file.get())); });
  if (request == Command::status) return respond([this] { return Fd::holding(status()); });
  if (request != Command::dump && request != Command::stop) return respond([] { return Fd(); });
  if (request == Command::stop) stop();
  after_sinks([this, request, respond, unnamed = current_part()] {
    respond([&] {
      Period period(journal_, unnamed());
      try {
        if (request == Command::stop && answers.on_stop) answers.on_stop(period);
      } catch (const std::runtime_error& error) {
        period.add_note(fmt::format("{}{}.", kFileNotWritten, error.what()));
      }
      if (!answers.with_history) return request == Command::stop ? period.as_finished_file() : period.as_file();
      return Fd::holding(report::encode_recording(answers.with_history(period.profile())));
    });
  });
}

}  // namespace stacktap
