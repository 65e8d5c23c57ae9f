// `stacks` for people: any deadlock, and then the threads in groups, the most telling first.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <set>
#include <span>
#include <tuple>

#include "report/analysis/filters/filters.h"
#include "report/analysis/function_names.h"
#include "report/analysis/own/library_paths.h"
#include "report/analysis/stuck/thread_waits.h"
#include "report/model/labels.h"
#include "report/stacks/stack_frames.h"
#include "report/stacks/stacks.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

using Threads = ThreadWaits::Threads;

/// In the order that groups are shown.
enum class Interest : std::uint8_t { stuck, holds, waits_for_lock, in_kernel, runs, blocked, waits, idle };

struct Group {
  Interest interest;
  std::vector<StackFrame> frames;
  Threads threads;
};

std::string capitalized(std::string text) {
  text.front() = static_cast<char>(std::toupper(text.front()));
  return text;
}

/// `a, b, c and 2 more`.
std::string first_of(std::vector<std::string> items, std::size_t most) {
  const std::size_t count = items.size();
  items.resize(std::min(count, most));
  return join(items, ", ") + (count > most ? fmt::format(" and {} more", format_count(count - most)) : "");
}

class StacksText {
 public:
  StacksText(const Profile& profile, const TreeOptions& options, std::ostream& out)
      : profile_(profile), waits_(profile), names_(profile, options), full_names_(options.full_names), out_(out) {
    for (const auto& [tid, thread] : waits_.all()) {
      if (is_lock(thread.kind) && thread.holder != 0) ++wanted_locks_[thread.holder][waits_.describe_object(thread)];
      if (thread.pid != 0) pids_.insert(thread.pid);
    }
  }

  void write(const FilterOptions& filter) {
    write_heading();
    for (const Threads& cycle : waits_.cycles()) {
      write_stuck(cycle.size() == 1 ? "Deadlock: a thread waits for itself."
                                    : fmt::format("Deadlock: {} threads wait for each other.", cycle.size()),
                  cycle);
    }
    for (const Threads& waiters : waits_.abandoned())
      write_stuck("Deadlock: the holder of a lock is gone, and never released it.", waiters);
    const std::vector<Group> groups = group_threads(filter);
    for (const Group& group : groups) write_group(group);
    if (groups.empty()) out_ << "\nNo thread matches --thread " << printable(filter.thread) << ".\n";
    if (!profile_.run.notes.empty()) out_ << '\n';
    for (const std::string& note : profile_.run.notes) write_wrapped("Note: ", printable(note));
  }

 private:
  void write_wrapped(std::string_view lead, std::string_view text) {
    for (const std::string& line : wrap(lead, text, kUsualColumns)) out_ << line << '\n';
  }

  void write_heading() {
    std::map<std::string, std::size_t> by_state;
    for (const auto& [tid, thread] : waits_.all()) ++by_state[describe_state(thread)];
    std::vector<std::string> states;
    states.reserve(by_state.size());
    for (const auto& [state, count] : by_state) states.push_back(format_count(count) + ' ' + state);
    out_ << clip_end("Stacks of " + printable(profile_.run.command), kUsualColumns) << '\n'
         << fmt::format(
                "{} in {}: {}\n", format_count(waits_.all().size(), "thread"),
                pids_.size() == 1 ? fmt::format("process {}", *pids_.begin()) : format_count(pids_.size(), "process"),
                join(states, ", "));
  }

  void write_stuck(const std::string& title, const Threads& threads) {
    constexpr std::size_t kMostWaiters = 5;
    const bool is_cycle = threads.front()->stuck == ThreadWait::Stuck::in_cycle;
    const std::size_t shown = is_cycle ? threads.size() : std::min(threads.size(), kMostWaiters);
    out_ << '\n' << title << '\n';
    for (const WaitingThread* thread : std::span(threads).first(shown)) {
      out_ << fmt::format("  {}{}{}\n    {}\n", waits_.describe_thread(thread->tid), describe_process(*thread),
                          waits_.describe_place(*thread), waits_.describe_wait(*thread));
    }
    if (shown < threads.size()) out_ << "  and " << format_count(threads.size() - shown, "more thread") << '\n';
  }

  static std::string describe_state(const WaitingThread& thread) {
    return thread.state == kDiskWait ? "in uninterruptible sleep" : printable(thread.state);
  }

  [[nodiscard]] std::string describe_process(const WaitingThread& thread) const {
    return pids_.size() > 1 && thread.pid != 0 && thread.pid != thread.tid ? fmt::format(" of process {}", thread.pid)
                                                                           : "";
  }

  [[nodiscard]] Interest interest_in(const WaitingThread& thread) const {
    if (thread.stuck != ThreadWait::Stuck::no) return Interest::stuck;
    if (wanted_locks_.contains(thread.tid)) return Interest::holds;
    if (is_lock(thread.kind)) return Interest::waits_for_lock;
    if (thread.state == kDiskWait) return Interest::in_kernel;
    if (thread.kind == WaitKind::none) return Interest::runs;
    if (thread.kind <= WaitKind::call) return Interest::blocked;
    return thread.kind < WaitKind::semaphore ? Interest::waits : Interest::idle;
  }

  /// The threads of a pool may each wait for an object of its own. A lock keeps its waiters apart, as does its holder.
  [[nodiscard]] std::vector<Group> group_threads(const FilterOptions& filter) const {
    using Key = std::tuple<Interest, std::vector<StackFrame>, std::string, WaitKind, std::string, std::int32_t>;
    const auto is_wanted = thread_matcher(filter);
    std::map<Key, std::size_t> known;
    std::vector<Group> groups;
    for (const auto& [tid, thread] : waits_.all()) {
      if (!is_wanted(tid, thread.name)) continue;
      const Interest interest = interest_in(thread);
      const Key key{interest,
                    frames_of(profile_, thread.stack),
                    thread.state,
                    thread.kind,
                    is_lock(thread.kind) ? waits_.describe_wait(thread) : "",
                    wanted_locks_.contains(tid) ? tid : 0};
      const auto [entry, is_new] = known.try_emplace(key, groups.size());
      if (is_new) groups.push_back({interest, std::get<1>(key)});
      groups[entry->second].threads.push_back(&thread);
    }
    // Many threads behind a lock are news. Many that wait for work are a pool, and a runtime's own say least.
    std::ranges::stable_sort(groups, {}, [this](const Group& group) {
      const auto count = std::ssize(group.threads);
      const bool is_pool = group.interest >= Interest::waits && count > 1;
      const auto is_own = [this](const StackFrame& frame) { return profile_.functions[frame.function].own; };
      const bool is_foreign = group.interest >= Interest::waits && std::ranges::none_of(group.frames, is_own);
      return std::tuple(is_pool, is_foreign, group.interest, is_pool ? count : -count);
    });
    return groups;
  }

  void write_title(const Threads& threads) {
    constexpr std::size_t kMostThreads = 8;
    constexpr std::size_t kMostNames = 3;
    const WaitingThread& first = *threads.front();
    const std::string state = describe_state(first) + (first.stuck != ThreadWait::Stuck::no ? ", deadlocked" : "");
    if (threads.size() == 1) {
      out_ << fmt::format("\n{}{}: {}\n", capitalized(waits_.describe_thread(first.tid)), describe_process(first),
                          state);
      return;
    }
    std::set<std::string> names;
    std::set<std::int32_t> pids;
    std::vector<std::string> tids;
    for (const WaitingThread* thread : threads) {
      names.insert(printable(thread->name));
      pids.insert(thread->pid);
      tids.push_back(std::to_string(thread->tid));
    }
    out_ << fmt::format("\n{} ({}){}: {}\n  ids {}\n", format_count(threads.size(), "thread"),
                        first_of({names.begin(), names.end()}, kMostNames),
                        pids.size() > 1 ? " of " + format_count(pids.size(), "process") : describe_process(first),
                        state, first_of(tids, kMostThreads));
  }

  void write_waits(const Threads& threads) {
    constexpr std::size_t kMostWaits = 3;
    std::map<std::string, Threads> by_text;
    std::vector<std::string> texts;
    for (const WaitingThread* thread : threads) {
      const std::string text = waits_.describe_wait(*thread);
      if (by_text[text].empty()) texts.push_back(text);
      by_text[text].push_back(thread);
    }
    std::size_t left = threads.size();
    for (const std::string& text : std::span(texts).first(std::min(texts.size(), kMostWaits))) {
      const Threads& some = by_text[text];
      std::string who = threads.size() == 1 ? "" : "each ";
      if (texts.size() > 1)
        who = some.size() == 1 ? fmt::format("{} ", some.front()->tid) : fmt::format("each of {} ", some.size());
      if (!text.empty()) out_ << "  " << who << text << '\n';
      left -= some.size();
    }
    if (left != 0) out_ << "  and " << format_count(left) << " more, which -o json lists\n";
    if (const auto held = wanted_locks_.find(threads.front()->tid); held != wanted_locks_.end()) {
      for (const auto& [lock, count] : held->second)
        out_ << fmt::format("  holds {}, which {} for\n", lock,
                            count == 1 ? "1 thread waits" : format_count(count) + " threads wait");
    }
  }

  [[nodiscard]] std::string describe_frame(const StackFrame& frame) const {
    constexpr std::size_t kNameWidth = 72;
    const Function& function = profile_.functions[frame.function];
    std::string where = brief_place(profile_, frame.line);
    if (where.empty() && function.named) where = module_name(profile_, function.module);
    const std::string name = printable(names_.shown(frame.function));
    return fmt::format("{}{}{}{}", full_names_ ? name : short_name(name, kNameWidth), where.empty() ? "" : "  ",
                       printable(where), frame.is_inlined ? kInlinedMark : "");
  }

  /// How many frames at the leaf lie inside the C library's function that was called.
  [[nodiscard]] std::ptrdiff_t inner_frames_of_libc(const std::vector<StackFrame>& frames) const {
    const auto caller = std::ranges::find_if(frames, [this](const StackFrame& frame) {
      return !module_name(profile_, profile_.functions[frame.function].module).starts_with("libc.so");
    });
    const bool has_call = caller != frames.begin() && caller != frames.end();
    return has_call && !full_names_ && profile_.functions[caller[-1].function].named ? caller - frames.begin() - 1 : 0;
  }

  /// Of what a standard library has inlined, only the call that own code makes tells anything.
  [[nodiscard]] std::vector<StackFrame> telling_frames(const std::vector<StackFrame>& frames) const {
    std::vector<StackFrame> kept;
    for (auto frame = frames.begin() + inner_frames_of_libc(frames); frame != frames.end(); ++frame) {
      const bool is_noise = frame->is_inlined && !full_names_ && !profile_.functions[frame->function].own &&
                            !profile_.functions[frame[1].function].own && frame->line.file != kNone &&
                            is_library_source(profile_.files[frame->line.file]);
      if (!is_noise) kept.push_back(*frame);
    }
    return kept;
  }

  void write_group(const Group& group) {
    write_title(group.threads);
    write_waits(group.threads);
    const std::vector<StackFrame> frames = telling_frames(group.frames);
    for (auto frame = frames.begin(); frame != frames.end();) {
      const auto other = std::find_if(frame, frames.end(), [&](const StackFrame& next) { return next != *frame; });
      out_ << "    " << describe_frame(*frame);
      if (other - frame > 1) out_ << " (" << format_count(other - frame) << " times)";
      out_ << '\n';
      frame = other;
    }
  }

  const Profile& profile_;
  ThreadWaits waits_;
  FunctionNames names_;
  bool full_names_;
  std::ostream& out_;
  std::set<std::int32_t> pids_;
  std::map<std::int32_t, std::map<std::string, std::size_t>> wanted_locks_;  ///< By holder: each, and its waiters.
};

}  // namespace

void write_stacks_text(const Profile& profile, const TreeOptions& names, const FilterOptions& filter,
                       std::ostream& out) {
  StacksText(profile, names, out).write(filter);
}

}  // namespace stacktap::report
