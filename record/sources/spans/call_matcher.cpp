#include "record/sources/spans/call_matcher.h"

#include <algorithm>

namespace stacktap {
namespace {

constexpr std::uint64_t kStackWord = sizeof(std::uint64_t);
/// Calls that lie further apart are taken to be on the stacks of two fibers.
constexpr std::uint64_t kFarthestCaller = 32 * 1024;
constexpr std::size_t kMostOpenCalls = 4096;
constexpr std::size_t kMostInnerCalls = 4096;

bool is_just_above(std::uint64_t outer, std::uint64_t inner) {
  return outer > inner && outer - inner < kFarthestCaller;
}

}  // namespace

void CallMatcher::close(Thread& thread, std::size_t index, std::uint64_t time, bool is_timed) {
  std::vector<Open>& open = thread.open;
  Open closed = std::move(open[index]);
  std::size_t after = index + 1;
  // The calls that it made went with it.
  while (is_timed && after < open.size() && is_just_above(open[after - 1].entry.sp, open[after].entry.sp)) ++after;
  open.erase(open.begin() + static_cast<long>(index), open.begin() + static_cast<long>(after));
  if (closed.is_inside_caller) return;

  if (is_timed) closed.inner.clear();
  closed.inner.push_back(
      {closed.entry.tid,
       closed.entry.sp,
       is_timed,
       {time, time - closed.entry.time, thread.preempted - closed.preempted, thread.asleep - closed.asleep}});
  if (index > 0 && is_just_above(open[index - 1].entry.sp, closed.entry.sp)) {
    std::vector<EndedCall>& held = open[index - 1].inner;
    held.insert(held.end(), closed.inner.begin(), closed.inner.end());
    if (held.size() > kMostInnerCalls) close(thread, index - 1, time, false);
  } else {
    ended.insert(ended.end(), closed.inner.begin(), closed.inner.end());
  }
}

void CallMatcher::enter(Thread& thread, const Hit& hit) {
  if (hit.stack.empty()) return;
  std::vector<Open>& open = thread.open;
  bool is_inside_caller = false;
  for (std::size_t index = open.size(); index-- > 0 && !is_inside_caller; index = std::min(index, open.size())) {
    const Open& earlier = open[index];
    const std::uint64_t slot = (earlier.entry.sp - hit.sp) / kStackWord;
    if (slot >= hit.stack.size()) continue;
    const bool is_intact = hit.stack[slot] == earlier.return_address;
    if (slot == 0 && is_intact && (hit.may_be_jump || hit.address != earlier.entry.address)) return;
    is_inside_caller = slot != 0 && is_intact;
    if (!is_inside_caller) close(thread, index, hit.time, false);
  }
  if (open.size() == kMostOpenCalls) return;
  open.push_back({hit, hit.stack[0], thread.preempted, thread.asleep, is_inside_caller});
  open.back().entry.stack = {};
  if (!hit.return_is_watched) close(thread, open.size() - 1, hit.time, false);
}

void CallMatcher::take_back(const Hit& hit) {
  auto first = ended.end();
  while (first != ended.begin() && std::prev(first)->call.end >= watching_since_) --first;
  const auto is_inside = [&](const EndedCall& call) { return call.tid == hit.tid && call.sp < hit.sp; };
  ended.erase(std::remove_if(first, ended.end(), is_inside), ended.end());
}

void CallMatcher::leave(Thread& thread, const Hit& hit) {
  const bool has_returned = hit.point == Watchpoint::return_address;
  const std::uint64_t slot = has_returned ? hit.sp - kStackWord : hit.sp;
  std::size_t index = thread.open.size();
  while (index > 0 && thread.open[index - 1].entry.sp != slot) --index;
  if (index-- == 0) {
    if (hit.point == Watchpoint::own_return && thread.open.empty()) take_back(hit);
    return;
  }
  const Open& call = thread.open[index];
  const bool goes_back =
      has_returned ? hit.address == call.return_address : !hit.stack.empty() && hit.stack[0] == call.return_address;
  const bool is_sure =
      hit.point == Watchpoint::own_return || (!call.saw_long_jump && hit.saved_registers == call.entry.saved_registers);
  close(thread, index, hit.time, goes_back && is_sure);
}

// The handler's frame has called `__cxa_begin_catch`, so all that lay below it is gone.
void CallMatcher::unwind(Thread& thread, const Hit& hit) {
  constexpr std::uint64_t kFarthestHandler = 2 * kFarthestCaller;
  for (std::size_t index = 0; index < thread.open.size();) {
    const Open& call = thread.open[index];
    if (hit.sp - call.entry.sp < kFarthestHandler) {
      close(thread, index, hit.time, call.entry.jumps_are_watched && !call.saw_long_jump);
      index = 0;
    } else {
      ++index;
    }
  }
}

void CallMatcher::see(const Hit& hit) {
  if (hit.time < watching_since_) return;
  Thread& thread = threads_[hit.tid];
  thread.left_cpu = 0;
  if (hit.point == Watchpoint::entry) return enter(thread, hit);
  if (hit.point == Watchpoint::catch_begins) return unwind(thread, hit);
  if (hit.point != Watchpoint::long_jump) return leave(thread, hit);
  for (Open& call : thread.open) call.saw_long_jump = true;
}

void CallMatcher::leave_cpu(pid_t tid, std::uint64_t time, bool is_preempted) {
  const auto thread = threads_.find(tid);
  if (thread == threads_.end() || thread->second.left_cpu != 0) return;
  thread->second.left_cpu = time;
  thread->second.is_preempted = is_preempted;
}

void CallMatcher::enter_cpu(pid_t tid, std::uint64_t time) {
  const auto found = threads_.find(tid);
  if (found == threads_.end() || found->second.left_cpu == 0) return;
  Thread& thread = found->second;
  (thread.is_preempted ? thread.preempted : thread.asleep) += time - thread.left_cpu;
  thread.left_cpu = 0;
}

void CallMatcher::give_up(Thread& thread) {
  for (const Open& call : thread.open) ended.insert(ended.end(), call.inner.begin(), call.inner.end());
}

void CallMatcher::end_thread(pid_t tid) {
  if (auto thread = threads_.extract(tid)) give_up(thread.mapped());
}

void CallMatcher::restart(std::uint64_t time) {
  for (auto& [tid, thread] : threads_) give_up(thread);
  threads_.clear();
  watching_since_ = time;
}

}  // namespace stacktap
