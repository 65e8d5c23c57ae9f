#include "record/recorder/recorder.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "attach/control/client.h"
#include "core/store/store_file.h"
#include "record/period/carry_over.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/target.h"
#include "report/report.h"

namespace stacktap {
namespace {

store::Store map(const Fd& file) {
  const auto store = store::map_store(file.get());
  if (!store) fail("cannot map the profile's memory; the agent and the helper may be of different versions");
  return *store;
}

/// Has the kernel mark `word` when this thread dies. The list itself stays in private memory, out of the targets'
/// reach.
void hold_while_alive(std::atomic<std::uint32_t>& word) {
  static robust_list entry;
  static robust_list_head head;
  entry.next = &head.list;
  head.list.next = &entry;
  head.futex_offset = reinterpret_cast<char*>(&word) - reinterpret_cast<char*>(&entry);
  word = static_cast<std::uint32_t>(gettid());
  if (syscall(SYS_set_robust_list, &head, sizeof head) != 0) fail_with_errno("cannot register a robust futex");
}

/// A perf event for each thread, and a descriptor for each process and module.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Fd listen_at_root(const store::Settings& settings) { return Fd(protocol::listen_at(protocol::join_address(settings))); }

}  // namespace

Fd make_store(const Plan& plan) {
  store::Settings settings = store::settings_for(plan);
  settings.root_pid = getpid();
  settings.root_pid_namespace = proc::namespace_of(getpid(), "pid");
  Fd file(store::create_store_file(settings));
  if (!file) fail_with_errno("cannot make the profile's memory; check `ulimit -f`, or lower -b");
  return file;
}

Recorder::Recorder(Fd store_file, Fd listener)
    : store_file_(std::move(store_file)),
      store_(map(store_file_)),
      start_date_(static_cast<std::int64_t>(*read_clock(CLOCK_REALTIME) - (now() - store_.settings().start_time))),
      sockets_(listener ? std::move(listener) : listen_at_root(store_.settings()), store_.settings().secret),
      timeline_cursors_(store_.settings().timeline_rings),
      last_alive_(now()) {
  allow_many_descriptors();
  sockets_.listen_for(store_.settings().root_pid);
  hold_while_alive(store_.header().recorder_futex);
  store_.header().recorder_pid = getpid();
  store_.header().recorder_fd = store_file_.get();
}

Recorder::~Recorder() { stop(); }

protocol::Ticket Recorder::ticket() const {
  const store::Settings& settings = store_.settings();
  return {{settings.root_pid_namespace, settings.root_pid}, getpid(), store_file_.get(), settings.secret};
}

void Recorder::attach(pid_t pid, const InjectOptions& options) {
  if (!sockets_.listen_for(pid)) {
    const Fd other(protocol::connect_to({protocol::Listener::recorder, proc::key_of(pid)}, 1));
    fail(
        "process {} is already being profiled by another stacktap (pid {}). See that profile with `stacktap dump {}`, "
        "or end it with `stacktap stop {}`",
        describe_process(pid), protocol::peer_of(other.get()).pid, pid, pid);
  }
  faults_.start_from_now(pid);
  attachments_.emplace_back(pid, store_file_.get(), options);
  update();
  if (store_.settings().plan.follows_children) attach_children(pid, options);
}

void Recorder::catch_up_with_threads() {
  const std::uint64_t deadline = now() + 2 * kSecond;
  for (; now() < deadline && std::ranges::any_of(attachments_, &Attachment::is_catching_up); update()) {
    sleep_for(kMillisecond);
  }
}

void Recorder::attach_children(pid_t parent, const InjectOptions& options) {
  for (const pid_t child : children_to_profile(parent)) {
    processes_.update();
    if (processes_.living().contains(child)) continue;  // It was born into the profile.
    try {
      attach(child, {options.trust_seccomp, 300 * kMillisecond, true});
    } catch (const std::runtime_error& error) {
      processes_.update();
      const std::string_view message = error.what();
      if (proc::living_thread(child) == 0 || processes_.living().contains(child)) continue;
      note(fmt::format("A child is not profiled: {}", message.substr(0, message.find('\n'))));
      attach_children(child, options);
    }
  }
}

void Recorder::drain() {
  constexpr std::size_t kMostTimelineSamples = 1U << 24U;
  for (std::uint32_t ring = 0; ring < timeline_cursors_.size(); ++ring) {
    store_.timeline(ring).drain(timeline_cursors_[ring], [this](const auto& sample) {
      timeline_.push_back(sample);
      if (!stopped() && sample.half == store_.half_index()) wall_.see(sample);
    });
  }
  for (; timeline_.size() > kMostTimelineSamples; timeline_.pop_front())
    timeline_dropped_until_ = std::max(timeline_dropped_until_, std::min(timeline_.front().time, now()));
}

void Recorder::update() {
  const bool was_alive = !processes_.living().empty();
  const std::size_t known = processes_.all().size();
  if (!stopped()) faults_.update();
  processes_.update();
  if (was_alive || !processes_.living().empty() || processes_.all().size() != known) last_alive_ = now();
  modules_.update();
  store_.log().drain(log_cursor_, [this](const store::LogRecord& record) { notices_.add(record, processes_); });
  drain();
  if (stopped()) return;
  activity_.update();
  sockets_.follow(processes_);
  for (Attachment& attachment : attachments_) attachment.update(store_, processes_);
  perf_.update();
  outside_stacks_.forget_ended_processes();
}

void Recorder::work(int wake, std::uint64_t deadline) {
  // A new thread has no perf event until the recorder has seen it, so what relies on them needs a quick recorder.
  const Plan& plan = store_.settings().plan;
  std::uint64_t longest = 20 * kMillisecond;
  if (plan.records(Event::cpu) && plan.interval(Event::cpu) < store_.settings().tick) longest = 5 * kMillisecond;
  if (plan.has_counters()) longest = kMillisecond;
  pause_ = std::clamp(pause_ + pause_ / 4, kMillisecond, stopped() ? 20 * kMillisecond : longest);
  if (!stopped()) deadline = std::min(deadline, wall_.next_round());
  const std::uint64_t time = now();
  sockets_.serve(wake, std::min(pause_, deadline > time ? deadline - time : 0),
                 [this](auto request) { return answer(request); });
  if (store_.paused() && !stopped()) paused_time_ += now() - time;

  // An update takes up to a microsecond for each thread, so thousands of them get one less often.
  const bool has_new_process = store_.header().processes_taken + std::size_t{1} != processes_.all().size();
  if (now() - updated_at_ >= perf_.thread_count() * (pause_ / 200) || has_new_process) {
    update();
    updated_at_ = now();
  } else {
    drain();
  }
  if (!stopped()) wall_.update();
}

void Recorder::stop() {
  if (stopped()) return;
  perf_.stop();
  update();
  wall_.catch_up();
  activity_.catch_up();
  waits_at_stop_ = open_waits();
  store_.header().stopped = 1;
  stop_time_ = processes_.living().empty() ? last_alive_ : now();
  for (const Attachment& attachment : attachments_) attachment.stop();
  sockets_.close_all();
}

bool Recorder::targets_ended() const {
  if (!processes_.living().empty()) return false;
  // A child joins when it first runs, which may be after its parent's end, and later the busier the machine is.
  double load = 0;
  getloadavg(&load, 1);
  const double crowding = std::clamp(load / std::max(std::thread::hardware_concurrency(), 1U), 1.0, 30.0);
  return seconds_of(now() - last_alive_) > 0.1 * crowding;
}

std::uint64_t Recorder::idle_time() const {
  std::uint64_t latest = store_.settings().start_time;
  if (processes_.all().size() > 1) latest = std::max(latest, processes_.all().back().first_seen);
  for (const auto& [pid, id] : processes_.living()) latest = std::max(latest, processes_.find(id)->last_ran);
  return now() - latest;
}

std::uint64_t Recorder::elapsed() const { return (stopped() ? stop_time_ : now()) - store_.settings().start_time; }

std::vector<OpenWait> Recorder::open_waits() const {
  std::vector<OpenWait> waits;
  store_.header().used_slots.for_each([&](std::uint32_t index) {
    const store::ThreadSlot& slot = store_.slots()[index];
    const TrackedProcess* process = processes_.find(static_cast<store::Id>(slot.owner >> 32U));
    const std::uint64_t since = slot.waiting_since;
    const std::uint64_t total = slot.waiting_total;
    if (process != nullptr && process->handle && total >> 32U == store_.period() &&
        since >= store_.settings().start_time && since < now()) {
      waits.push_back({static_cast<store::Id>(total), now() - since});
    }
  });
  return waits;
}

void Recorder::describe_sources(report::Run& run) const {
  const store::Settings& settings = store_.settings();
  const std::string timers = perf_.was_used() ? "CPU timers and perf events" : "CPU timers";
  bool counts = false;
  for (report::Event& event : run.events) {
    const auto kind = find_event(event.name);
    if (kind == Event::cpu) event.source = timers;
    if (kind == Event::wall) event.source = timers + "; sleeping threads read from outside";
    if (kind && info_of(*kind).is_counter()) event.source = "perf events", counts = true;
  }
  if (perf_.error() == 0) return;
  const std::string error = error_text(perf_.error());
  if (counts) {
    run.notes.push_back(
        fmt::format("Some threads got no perf event ({}), so they are not counted. See `stacktap doctor`.", error));
  }
  if (settings.plan.records(Event::cpu) && settings.plan.interval(Event::cpu) < settings.tick) {
    run.notes.push_back(fmt::format(
        "Perf events were not allowed ({}), so {} fell back to the kernel's tick of {} Hz. See `stacktap doctor`.",
        error, perf_.was_used() ? "some threads" : "sampling", kSecond / settings.tick));
  }
}

// Not at once, since a thread may still have been adding to the earlier period.
void Recorder::carry_live_blocks_once() {
  store::Store previous = store_;
  previous.turn_to(store_.period() - 1);
  if (std::exchange(has_live_blocks_to_carry_, false)) carry_live_blocks(previous, store_);
}

void Recorder::forget_timeline_of(const store::Store& period) {
  std::erase_if(timeline_, [&](const store::TimelineRecord& sample) { return sample.half == period.half_index(); });
}

report::Profile Recorder::profile() {
  if (!stopped()) wall_.catch_up();
  update();
  if (!stopped()) activity_.catch_up();
  carry_live_blocks_once();
  return take_profile(store_, stopped() ? stop_time_ : now(), stopped() ? waits_at_stop_ : open_waits(), false);
}

report::Profile Recorder::close_period() {
  wall_.catch_up();
  carry_live_blocks_once();
  const store::Store closed = store_;
  store::Store next = store_;
  next.turn_to(closed.period() + 1);
  next.clear_period();
  update();
  activity_.catch_up();
  forget_timeline_of(next);

  const std::uint64_t end = now();
  store_.header().period = next.period();
  store_ = next;
  carry_open_waits(closed, store_, end);
  wall_.enter_period(closed);
  has_live_blocks_to_carry_ = store_.settings().plan.tracks_live;
  drain();
  report::Profile profile = take_profile(closed, end, {}, true);
  forget_timeline_of(closed);
  for (Attachment& attachment : attachments_) attachment.forget_uncovered();
  paused_time_ = 0;
  return profile;
}

report::Profile Recorder::take_profile(const store::Store& period, std::uint64_t end,
                                       const std::vector<OpenWait>& waits, bool closes) {
  SnapshotBuilder builder(
      period, processes_, [this](store::Id module) { return modules_.describe(module); }, waits, accounted_);
  report::Run& run = builder.snapshot().run;
  run.command = command;
  run.start_time = start_date_ + static_cast<std::int64_t>(accounted_.until - store_.settings().start_time);
  run.duration = end - std::min(end, accounted_.until);
  run.notes = notices_.sentences();
  if (paused_time_ != 0)
    run.notes.push_back(fmt::format("Sampling was paused for {:.1f} s of this time.", seconds_of(paused_time_)));
  run.timeline_start = std::max(timeline_dropped_until_, accounted_.until) - accounted_.until;
  activity_.fill(run, accounted_.until);
  builder.add_timeline(timeline_);
  for (const Attachment& attachment : attachments_) {
    for (const Uncovered& uncovered : attachment.uncovered()) builder.add_uncovered_cpu(uncovered);
  }
  builder.add_unsampled_cpu(known_cpu_);
  for (const Event event : store_.settings().plan.events()) {
    if (info_of(event).is_counter()) builder.add_unsampled_count(event, faults_.total(event), perf_.unsampled(event));
  }
  if (closes) {
    accounted_ = builder.accounted();
    accounted_.until = end;
    activity_.forget_before(end);
  }
  report::Snapshot snapshot = std::move(builder).finish();
  describe_sources(snapshot.run);
  return symbolizer_.symbolize(std::move(snapshot));
}

std::string Recorder::status() const {
  nlohmann::ordered_json events = nlohmann::ordered_json::array();
  for (const Event event : store_.settings().plan.events()) events.push_back(info_of(event).name);
  const nlohmann::ordered_json status{{"state", store_.paused() ? "paused" : "running"},
                                      {"events", events},
                                      {"seconds", seconds_of(elapsed())},
                                      {"samples", samples()},
                                      {"processes", processes_.living().size()},
                                      {"recorder", getpid()},
                                      {"file", file},
                                      {"trouble", trouble}};
  return status.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Fd Recorder::answer(protocol::Command request) {
  using protocol::Command;
  if (request == Command::join) return Fd(fcntl(store_file_.get(), F_DUPFD_CLOEXEC, 0));
  if (request == Command::status) return Fd::holding(status());
  if (request != Command::dump && request != Command::stop) return {};
  if (request == Command::stop) stop();
  report::Profile taken = profile();
  try {
    if (request == Command::stop && on_stop_request) on_stop_request(taken);
  } catch (const std::runtime_error& error) {
    taken.run.notes.push_back(fmt::format("{}{}.", kFileNotWritten, error.what()));
  }
  return Fd::holding(report::encode_recording(with_history(std::move(taken))));
}

}  // namespace stacktap
