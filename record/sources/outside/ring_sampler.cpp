#include "record/sources/outside/ring_sampler.h"

#include "core/arch/native/perf_registers.h"
#include "record/remote/stack_copy.h"
#include "record/system/clock.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

std::uint64_t cpu_of_reaped_children(pid_t pid) {
  enum Field : std::uint8_t { kUserTime = 16, kSystemTime };
  const std::string stat = proc::read(pid, "stat");
  return (proc::stat_number(stat, kUserTime) + proc::stat_number(stat, kSystemTime)) * proc::tick();
}

/// The kernel's copy of a stack ends at a page that was never touched, as in a large local array. Reading such a page
/// maps the kernel's page of zeroes there, which takes no memory, and later copies go past it.
void fault_in(pid_t tid, unwind::CodeRange stack) {
  const Fd memory = Fd::open(proc::path(tid, "mem"));
  const Address end = std::min(stack.end, stack.start + PerfStream::kLargestCopy);
  char byte = 0;
  for (Address at = stack.start; at < end && pread(memory.get(), &byte, 1, static_cast<off_t>(at)) == 1;)
    at += kPageSize;
}

}  // namespace

PerfStream& RingSampler::stream() {
  if (stream_) return *stream_;
  kernel_checked_at_ = now();
  return stream_.emplace(targets().plan());
}

void RingSampler::prepare(pid_t pid) {
  if (const int error = stream().add_thread(pid, true)) fail("cannot open a perf event: {}", error_text(error));
  Process process{{pid, getpid(), "", now()}, ProgramImage(pid, targets().processes)};
  processes_.insert_or_assign(pid, std::move(process));
}

// A thread that is started by one which has no events yet shows up in the next listing.
void RingSampler::add_threads(pid_t pid) {
  constexpr int kListings = 3;
  std::set<pid_t> listed;
  bool has_any = false;
  int error = ESRCH;
  for (int listing = 0; listing < kListings; ++listing) {
    for (const pid_t tid : proc::threads_of(pid)) {
      if (!listed.insert(tid).second) continue;
      const int result = stream().add_thread(tid, false);
      has_any = has_any || result == 0;
      if (result != 0 && result != ESRCH) error = result;
    }
  }
  const char* way_out = error == EMFILE ? ". Raise `ulimit -n`" : "";
  if (!has_any) fail("cannot open a perf event for it: {}{}", error_text(error), way_out);
  if (error == ESRCH) return;
  targets().notices.add(fmt::format("Some threads of {} got no perf event, so their time is [unsampled]: {}{}.",
                                    proc::name_of(pid), error_text(error), way_out));
}

void RingSampler::follow(pid_t pid, Since since) {
  targets().processes.expect_outside_births(true);
  const auto prepared = processes_.find(pid);
  if (prepared != processes_.end() && prepared->second.id == store::kNoId) {
    prepared->second.facts.name = proc::name_of(pid);
    prepared->second.id = join(pid, since);
    return;
  }
  add_threads(pid);
  adopt(pid, since);
}

bool RingSampler::is_following(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() && !found->second.has_agent;
}

RingSampler::Process& RingSampler::adopt(pid_t pid, Since since) {
  Process fresh{{.pid = pid, .name = proc::name_of(pid), .start_time = now()},
                ProgramImage(pid, targets().processes),
                join(pid, since)};
  Process& process = processes_.insert_or_assign(pid, std::move(fresh)).first->second;
  process.facts.cpu_at_start = targets().processes.find(process.id)->cpu_at_start;
  if (since == Since::now) process.charged = targets().processes.cpu_used(process.id);
  if (since == Since::now) cpu_before_ += process.facts.cpu_at_start + cpu_of_reaped_children(pid);
  process.image.read_mappings();
  for (const pid_t tid : proc::threads_of(pid)) {
    SampledThread& thread = thread_of(process, tid);
    if (!stream_->sees_kernel()) thread.kernel_time.start_from_now(pid, tid);
  }
  return process;
}

store::Id RingSampler::id_of(Process& process) {
  if (process.id == store::kNoId) process.id = targets().processes.add_outside(process.facts);
  return process.id;
}

RingSampler::SampledThread& RingSampler::thread_of(Process& process, pid_t tid) {
  const auto [entry, is_new] = process.threads.try_emplace(tid);
  SampledThread& thread = entry->second;
  if (!is_new) return thread;
  thread.tid = tid;
  thread.name = proc::name_of(tid);
  if (thread.name.empty()) thread.name = process.facts.name;
  return thread;
}

std::uint64_t RingSampler::uncharged(const Process& process) const {
  return std::max(targets().processes.cpu_used(process.id), process.charged) - process.charged;
}

void RingSampler::take_birth(const perf::Record& record, const perf::Birth& birth) {
  constexpr std::uint64_t kSameBirth = 10 * kMillisecond;  // Each event that the parent has announces it.
  const auto parent = processes_.find(birth.parent);
  if (parent == processes_.end()) return;
  const std::string name = thread_of(parent->second, birth.parent_thread).name;
  auto child = processes_.find(record.pid);
  if (record.pid != birth.parent) {
    if (!targets().plan().follows_children) return;
    if (child != processes_.end() && record.time < child->second.facts.start_time + kSameBirth) return;
    Process process{.facts = {record.pid, birth.parent, name, record.time},
                    .image = parent->second.image.copy_for(record.pid),
                    .has_agent = parent->second.has_agent};
    child = processes_.insert_or_assign(record.pid, std::move(process)).first;
  }
  child->second.threads.try_emplace(record.tid, SampledThread{{record.tid, name}});
}

void RingSampler::take_exec(Process& process, const perf::Record& record, const std::string& name) {
  // Without code, it is between programs already: this was announced twice, or is what `prepare` waited for.
  if (process.image.has_code() && process.id != store::kNoId && !process.has_agent) {
    process.facts.cpu_at_start += std::exchange(process.charged, 0);
    process.facts.start_time = record.time;
    targets().processes.note_exec(std::exchange(process.id, store::kNoId), process.facts.cpu_at_start);
  }
  process.facts.name = name;
  process.image = process.image.successor();
  const KernelTime so_far = thread_of(process, record.tid).kernel_time;
  process.threads = {{record.tid, SampledThread{{record.tid, name}, so_far}}};
}

// Python's frames are read when the sample is, so the sooner the better. A busy thread's next comes a period later.
void RingSampler::expect_python_sample(const perf::Record& record, Event event) {
  constexpr std::uint64_t kUntilInRing = 20'000;
  python_busy_until_ = record.time + kSecond;
  if (event == Event::cpu) python_samples_due_.insert(record.time + stream_->period(event) + kUntilInRing);
}

store::InternedStack RingSampler::walk(Process& process, const perf::Record& record, const perf::Sample& sample,
                                       Event event) {
  OutsideStacks& stacks = targets().stacks;
  std::vector<store::Id> top = stacks.kernel_locations(sample.kernel_frames);
  if (sample.is_32_bit) {
    targets().notices.add(fmt::format("{} is a 32-bit program, whose stacks cannot be walked.", process.facts.name));
    return stack_of(store::kTruncated);
  }
  if (sample.registers && (!sample.in_kernel || !sample.stack.empty())) {
    StackCopy copy(*sample.registers, sample.stack);
    const auto accepts_late = [&](bool is_unmoved) {
      if (is_unmoved && now() - record.time < kFreshSample) return true;
      return event == Event::cpu && (is_unmoved || !sample.in_kernel) &&
             proc::read(record.tid, "syscall").starts_with("running");
    };
    OutsideStacks::Reader& reader = process.image.reader();
    const RemoteStack stack = stacks.walker_of(process.id, reader)
                                  .walk_sample(*sample.registers, copy, sample.user_chain, {nullptr, accepts_late});
    if (process.image.stop_sharing_heap()) return walk(process, record, sample, event);
    if (reader.walker.python().build() != nullptr) expect_python_sample(record, event);
    if (!stack.rooted && copy.was_too_short()) {
      if (sample.fills_copy && !targets().store.paused())
        targets().store.count_loss(event, store::Loss::deeper_than_copy);
      if (!sample.fills_copy && targets().processes.find(process.id)->handle) fault_in(record.tid, copy.missing());
    }
    if (stack.loss && !targets().store.paused()) targets().store.count_loss(event, *stack.loss);
    if (!stack.frames.empty() || !sample.in_kernel) return stacks.intern(process.id, reader, stack, top);
  }
  // Inside `exec` and `exit`, a thread has no stack of its own.
  top.push_back(store::kKernel);
  return targets().store.intern_stack(top);
}

void RingSampler::charge_cpu(Process& process, SampledThread& thread, const Sample& sample) {
  charge(process.id, thread, sample);
  process.charged += sample.weight;
  targets().processes.note_cpu_used(process.id, process.charged);
}

void RingSampler::take_sample(Process& process, const perf::Record& record, const perf::Sample& taken,
                              std::uint32_t cpu) {
  const Event event = stream_->event_of(taken.id);
  SampledThread& thread = thread_of(process, record.tid);
  if (process.has_agent || thread.event_ids.try_emplace({cpu, event}, taken.id).first->second != taken.id) return;
  const TrackedProcess& tracked = *targets().processes.find(id_of(process));
  Sample sample{event, walk(process, record, taken, event), 0, stream_->period(event), record.time, cpu};
  if (event != Event::cpu) {
    charged_[index_of(event)] += sample.weight;
    return charge(process.id, thread, sample);
  }
  if (taken.in_kernel)
    sample.tag =
        !taken.registers || entered_by_system_call(*taken.registers) ? store::kSystemCallTag : store::kPageFaultTag;
  // A perf event's clock also runs while a hypervisor has taken the CPU away. The process's own clock does not.
  if (tracked.handle) sample.weight = std::clamp(uncharged(process), sample.weight / 8, sample.weight);
  thread.kernel_time.add_sample(sample.weight);
  charge_cpu(process, thread, sample);
}

void RingSampler::take(const perf::Record& record, std::uint32_t cpu) {
  if (const auto* birth = std::get_if<perf::Birth>(&record.what)) return take_birth(record, *birth);
  const auto* sample = std::get_if<perf::Sample>(&record.what);
  const auto known = processes_.find(record.pid);
  // The record of its birth was lost. A thread that is all but gone has no id.
  if (known == processes_.end() && (sample == nullptr || record.pid <= 0)) return;
  Process& process = known != processes_.end() ? known->second : adopt(record.pid, Since::birth);
  if (sample != nullptr) return take_sample(process, record, *sample, cpu);
  if (const auto* mapping = std::get_if<proc::Mapping>(&record.what)) return process.image.add(*mapping);
  if (std::holds_alternative<perf::Death>(record.what)) return void(process.threads.erase(record.tid));
  if (const auto* naming = std::get_if<perf::Naming>(&record.what)) {
    naming->is_exec ? take_exec(process, record, naming->name) : rename(thread_of(process, record.tid), naming->name);
  }
}

void RingSampler::count_losses() {
  for (std::size_t index = 0; index < kEvents.size(); ++index) {
    const auto event = static_cast<Event>(index);
    const std::uint64_t lost = std::max(stream_->tally(event).lost, lost_[index]);
    targets().store.count_loss(event, store::Loss::ring_full, lost - std::exchange(lost_[index], lost));
  }
}

void RingSampler::drain() {
  const TrackedProcesses& tracked = targets().processes;
  for (auto& [pid, process] : processes_) {
    const auto living = tracked.living().find(pid);
    if (process.id != store::kNoId && living != tracked.living().end() && living->second != process.id)
      process.has_agent = true;
  }
  const std::uint64_t until = now();
  if (stream_->drain(until, std::bind_front(&RingSampler::take, this))) {
    count_losses();
    for (auto& [pid, process] : processes_) process.image.read_mappings();
  }
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    Process& process = entry->second;
    const bool is_done = process.has_agent
                             ? process.threads.empty()
                             : id_of(process) == store::kNoId ||
                                   (!tracked.find(process.id)->handle && tracked.find(process.id)->ended_at < until);
    has_uncounted_ends_ = has_uncounted_ends_ || is_done;
    entry = is_done ? processes_.erase(entry) : std::next(entry);
  }
  targets().processes.expect_outside_births(
      std::ranges::any_of(processes_, [](const auto& entry) { return !entry.second.has_agent; }));
}

// What a process used after its last sample is known only to its parent. That sum also holds any child that was not
// profiled, and the events' own count also holds the hypervisor's time, so the smaller of the two is taken.
void RingSampler::count_ended_processes() {
  // The events stop before a process frees its memory, which takes a small program about 0.2 ms.
  constexpr std::uint64_t kMostForAnExit = kMillisecond;
  TrackedProcesses& tracked = targets().processes;
  if (!std::exchange(has_uncounted_ends_, false) || tracked.method() != report::Method::outside) return;
  std::uint64_t cpu = 0;
  for (const auto& [pid, id] : tracked.living()) cpu += tracked.find(id)->cpu + cpu_of_reaped_children(pid);
  const std::uint64_t ended = tracked.all().size() - tracked.living().size();
  tracked.note_cpu(
      std::min(cpu - std::min(cpu, cpu_before_), stream_->tally(Event::cpu).count + ended * kMostForAnExit));
}

// The time is spread evenly over as many samples as the event would have taken.
void RingSampler::charge_kernel_time(bool of_all_threads) {
  const std::uint64_t period = stream_->period(Event::cpu);
  const std::uint64_t start = std::exchange(kernel_checked_at_, now());
  const std::uint64_t slack = of_all_threads ? period / 2 : period;
  for (auto& [pid, process] : processes_) {
    if (process.has_agent) continue;
    const std::uint64_t cpu = targets().processes.cpu_used(process.id);
    if (std::exchange(process.cpu_at_kernel_check, cpu) == cpu && !of_all_threads) continue;
    for (auto& [tid, thread] : process.threads) {
      if (uncharged(process) < slack + (of_all_threads ? 0 : period)) break;
      if (!thread.kernel_time.is_due() && !of_all_threads) continue;
      const std::uint64_t time = thread.kernel_time.measure(pid, tid, slack, uncharged(process) - slack);
      const std::uint64_t count = time == 0 ? 0 : std::max<std::uint64_t>((time + period / 2) / period, 1);
      for (std::uint64_t i = 1; i <= count; ++i) {
        charge_cpu(process, thread,
                   {.stack = stack_of(store::kKernel),
                    .weight = time / count,
                    .time = start + (kernel_checked_at_ - start) / count * i});
      }
    }
  }
}

void RingSampler::update() {
  if (!stream_) return;
  drain();
  const std::uint64_t time = now();
  if (time >= next_count_) next_count_ = within_budget([this] { count_ended_processes(); });
  if (time >= next_closing_)
    next_closing_ = std::max(time + kSecond, within_budget([this] { stream_->close_ended(); }));
  if (stream_->sees_kernel() || !targets().plan().records(Event::cpu) || time < next_kernel_check_) return;
  // What a thread uses after the last check is not measured, which matters most in a short run.
  const std::uint64_t round = std::min((time - targets().store.settings().start_time) / 32, 100 * kMillisecond);
  next_kernel_check_ = std::max(time + round, within_budget([this] { charge_kernel_time(false); }));
}

std::uint64_t RingSampler::sample() {
  constexpr std::uint64_t kPatienceWithPython = 2 * kMillisecond;
  if (processes_.empty()) return kNever;
  const std::uint64_t time = now();
  if (time > python_busy_until_) return time + stream_->patience();
  python_samples_due_.erase(python_samples_due_.begin(), python_samples_due_.upper_bound(time));
  return std::min(time + std::min(stream_->patience(), kPatienceWithPython),
                  python_samples_due_.empty() ? kNever : *python_samples_due_.begin());
}

void RingSampler::catch_up() {
  if (!stream_) return;
  has_uncounted_ends_ = true;
  count_ended_processes();
  if (!stream_->sees_kernel() && targets().plan().records(Event::cpu)) charge_kernel_time(true);
  for (const Event event : targets().plan().events()) {
    const std::uint64_t charged = charged_[index_of(event)];
    if (info_of(event).is_counter())
      unsampled_[index_of(event)] = std::max(stream_->tally(event).count, charged) - charged;
  }
}

void RingSampler::fill(SnapshotBuilder& part) {
  OutsideSource::fill(part);
  for (const Event event : targets().plan().events()) {
    if (unsampled_[index_of(event)] != 0) part.add_unsampled_count(event, 0, unsampled_[index_of(event)]);
  }
}

// The period has got what was uncharged as [unsampled], so no later one may. A sample that is under way keeps its
// weight.
void RingSampler::forget_period(std::uint64_t /*time*/) {
  for (auto& [pid, process] : processes_) {
    if (process.id == store::kNoId || process.has_agent) continue;
    const std::uint64_t rest = uncharged(process);
    process.charged += rest - std::min(rest, stream_->period(Event::cpu));
  }
}

void RingSampler::stop(std::uint64_t /*time*/) {
  processes_.clear();
  stream_.reset();
}

}  // namespace stacktap
