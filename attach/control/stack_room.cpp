#include "attach/control/stack_room.h"

#include <sys/syscall.h>

#include <algorithm>

namespace stacktap {
namespace {

constexpr std::uint64_t kRoomyStack = 128 * 1024;
constexpr std::uint64_t kRoomyHeadroom = 32 * 1024;

}  // namespace

// In this order: if the thread lived to show its mappings, the page map is open too.
StackRoom::StackRoom(pid_t tid) : page_map_(Fd::open(proc::path(tid, "pagemap"))), mappings_(proc::mappings_of(tid)) {}

bool StackRoom::has_touched_end_of(const proc::Mapping& stack) const {
  const auto page_bytes = static_cast<std::uint64_t>(getpagesize());
  constexpr unsigned kPresentOrSwappedShift = 62;
  std::vector<std::uint64_t> pages((kRoomyHeadroom + page_bytes - 1) / page_bytes);
  const auto offset = static_cast<off_t>(stack.start / page_bytes * sizeof pages[0]);
  return pread(page_map_.get(), pages.data(), pages.size() * sizeof pages[0], offset) > 0 &&
         std::ranges::any_of(pages, [](std::uint64_t page) { return page >> kPresentOrSwappedShift != 0; });
}

bool StackRoom::is_ample(pid_t tid, const std::optional<proc::BlockedAt>& call) const {
  if (const proc::Mapping* stack = call ? proc::mapping_at(mappings_, call->sp) : nullptr) {
    if (stack->path != "[stack]" && call->sp - stack->start < kRoomyHeadroom) return false;
  }
  // glibc registers this list in the thread's control block, which lies at the top of its stack.
  std::uint64_t list = 0;
  std::size_t size = 0;
  syscall(SYS_get_robust_list, tid, &list, &size);
  const proc::Mapping* stack = proc::mapping_at(mappings_, list);
  return stack == nullptr || (list - stack->start >= kRoomyStack && !has_touched_end_of(*stack));
}

}  // namespace stacktap
