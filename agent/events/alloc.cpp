// The `alloc` event. A block that is not sampled costs a subtraction and a jump.
#include <sys/mman.h>

#include "agent/events/alloc_intervals.h"
#include "agent/events/byte_sampling.h"
#include "agent/events/call_site.h"
#include "agent/events/live_blocks.h"
#include "agent/patch/hook.h"
#include "agent/patch/misses.h"
#include "agent/process/session_use.h"
#include "core/arch/native/float_state.h"
#include "core/store/tags.h"

namespace stacktap::agent {
namespace {

using Size = std::size_t;

/// A call of an allocator.
struct Order {
  Size size;
  std::size_t allocation_class;
};

/// Of the hook that this is inlined into.
[[gnu::always_inline]] inline Order order_of(Size size) noexcept {
  return {size, allocation_class_of(reinterpret_cast<Address>(__builtin_return_address(0)), size)};
}

[[gnu::always_inline]] inline bool is_due(Order order) noexcept {
  ThreadState* thread = this_thread;
  if (thread == nullptr) [[unlikely]]
    return true;
  std::uint64_t& left = thread->allocations.bytes_until_sample[order.allocation_class];
  return __builtin_expect(static_cast<long>(__builtin_sub_overflow(left, order.size, &left)), 0) != 0;
}

/// `freed` is 0 for a block that is new.
void tell_recorder(const void* address, const LiveBlock& block, const Session& session, std::uint64_t freed) noexcept {
  session.store.blocks().push({.born = block.born,
                               .freed = freed,
                               .address = reinterpret_cast<Address>(address),
                               .weight = block.weight,
                               .stack_key = block.stack_key,
                               .process = session.process,
                               .tid = block.tid,
                               .labels = block.account.labels,
                               .cut_short = block.account.cut_short != 0,
                               .has_older_blocks = has_older_blocks.load(std::memory_order_relaxed)});
}

void charge_as_freed(const void* address, const LiveBlock& block, const Session& session,
                     std::uint64_t samples) noexcept {
  if (block.session_tag != session.tag) return;
  store::Account account = block.account;
  account.tag = store::kFreedTag;
  if (block.part != session.store.part()) {
    account = {.thread = session.store.add_thread({session.process, block.tid}),
               .event = Event::alloc,
               .cut_short = account.cut_short,
               .labels = account.labels,
               .tag = store::freed_later_tag(block.stack_key)};
  }
  session.store.add_to(session.store.find_total(account, 0), Event::alloc, samples, block.weight);
  tell_recorder(address, block, session, monotonic_now());
}

void keep_live(const void* address, const LiveBlock& block, const Session& session) noexcept {
  // One at the same address was freed where no hook saw it.
  if (const auto stale = take_live_block(address)) charge_as_freed(address, *stale, session, 1);
  tell_recorder(address, block, session, 0);
  if (add_live_block(address, block)) return;
  session.store.count_loss(Event::alloc, store::Loss::live_unknown);
  charge_as_freed(address, block, session, 1);
}

/// `time` is now. The interval is kept with the distance, since a sample's weight must undo its own chance.
void draw_next_distance(ThreadState& thread, const Plan& plan, std::size_t index, std::uint64_t time) noexcept {
  const std::uint8_t halvings = thread.allocations.halvings[index] = halvings_of_interval(plan, index, time);
  thread.allocations.bytes_until_sample[index] =
      draw_distance(thread.next_random(), plan.interval(Event::alloc) >> halvings);
}

/// A thread's first allocation is due only because no distance had been drawn. Returns whether it still is.
bool draw_first_distances(ThreadState& thread, const Plan& plan, Order order, std::uint64_t time) noexcept {
  for (std::size_t index = 0; index < kAllocationClasses; ++index) draw_next_distance(thread, plan, index, time);
  thread.allocations.distances_drawn = true;
  return is_due(order);
}

[[gnu::noipa]] void record_block(const void* address, Order order, const unwind::Frame& caller) noexcept {
  bool is_sampling = false;
  sample_in_hook([&](ThreadState& thread, const Session& session) {
    const Plan& plan = session.plan();
    if (is_sampling = plan.records(Event::alloc); !is_sampling) return;
    const std::uint64_t time = monotonic_now();
    if (!thread.allocations.distances_drawn && !draw_first_distances(thread, plan, order, time)) return;
    const auto [size, allocation_class] = order;
    const std::uint64_t mean = plan.interval(Event::alloc) >> thread.allocations.halvings[allocation_class];
    const double blocks = address == nullptr || size == 0 ? 0 : 1 / chance_of_sample(size, mean);
    const auto weight = static_cast<std::uint64_t>(blocks * static_cast<double>(size));
    if (plan.adapts_alloc_interval) count_in_class(allocation_class, weight);
    draw_next_distance(thread, plan, allocation_class, time);
    if (weight == 0) return;

    const double dither = static_cast<double>(thread.next_random() >> 11U) * 0x1p-53;  // Keeps the count unbiased.
    const store::Account account = account_at(caller, thread, session, Event::alloc);
    const store::Id total = session.store.charge(account, 1, weight, static_cast<std::uint64_t>(blocks + dither));
    if (total == store::kNoId) return;
    session.store.add_to_timeline(total, weight, time, current_cpu());
    const store::NodeRecord* leaf = session.store.nodes().at(account.stack);
    if (plan.tracks_live && leaf != nullptr) {
      keep_live(
          address,
          {size, allocation_class, weight, account, leaf->key, time, session.store.part(), session.tag, thread.tid},
          session);
    }
  });
  if (is_sampling || this_thread == nullptr) return;
  constexpr std::uint64_t kIdleDistance = 1U << 20U;
  this_thread->allocations.distances_drawn = false;
  this_thread->allocations.bytes_until_sample[order.allocation_class] = kIdleDistance;
}

void sample_block(const void* address, Order order, const unwind::Frame& caller) noexcept {
  const DefaultFloatState float_state;
  record_block(address, order, caller);
}

/// Before the block goes back, since another thread may get the address at once. `unmapped` is for a part of a mapping.
[[gnu::noinline]] void note_freed(const void* address, Size unmapped = ~Size{0}) noexcept {
  if (!is_likely_live(address) || !is_active()) return;
  const SignalsBlocked blocked;
  const SessionUse use;
  auto block = take_live_block(address);
  if (!block || !use) return;
  const store::WriteSection section(this_thread != nullptr ? this_thread->slot : nullptr);
  const Session session = use->in_current_part();
  LiveBlock rest = *block;
  if (unmapped < block->size) {
    block->weight = static_cast<std::uint64_t>(__uint128_t{block->weight} * unmapped / block->size);
    rest.size -= unmapped;
    rest.weight -= block->weight;
    keep_live(static_cast<const char*>(address) + unmapped, rest, session);
  }
  charge_as_freed(address, *block, session, unmapped < block->size ? 0 : 1);
}

template <class... Arguments>
[[gnu::noipa]] void* allocate_sampled(Order order, void* (*next)(Arguments...), Arguments... arguments) {
  void* const block = next(arguments...);
  sample_block(block, order, caller_frame());
  return block;
}

/// A block that is handed out again was freed, even if no hook saw that.
template <class... Arguments>
[[gnu::noipa]] void* allocate_checked(void* (*next)(Arguments...), Arguments... arguments) {
  void* const block = next(arguments...);
  if (may_be_live(block)) note_freed(block);
  return block;
}

template <class... Arguments>
[[gnu::always_inline]] inline void* allocate(Size size, void* (*next)(Arguments...), Arguments... arguments) {
  if (const Order order = order_of(size); is_due(order))
    return allocate_sampled<Arguments...>(order, next, arguments...);
  if (frees_are_missed.load(std::memory_order_relaxed)) [[unlikely]]
    return allocate_checked<Arguments...>(next, arguments...);
  return next(arguments...);
}

/// For a hook that has the block already.
[[gnu::always_inline]] inline void count_block(const void* block, Size size) noexcept {
  if (const Order order = order_of(size); is_due(order)) sample_block(block, order, caller_frame());
}

template <class... Arguments>
[[gnu::noipa]] void free_watched(void (*next)(void*, Arguments...), void* block, Arguments... arguments) {
  note_freed(block);
  next(block, arguments...);
}

template <class... Arguments>
[[gnu::always_inline]] inline void release(void (*next)(void*, Arguments...), void* block, Arguments... arguments) {
  if (may_be_live(block)) [[unlikely]]
    return free_watched<Arguments...>(next, block, arguments...);
  next(block, arguments...);
}

Size whole_pages(Size size) noexcept { return (size + page_size() - 1) & ~(page_size() - 1); }

/// Address space that is only reserved, and files that are only read or shared, take no memory of the program's own.
constexpr bool takes_memory(int protection, int flags) noexcept {
  const bool is_private_copy = (flags & MAP_TYPE) == MAP_PRIVATE && (protection & PROT_WRITE) != 0;
  return protection != PROT_NONE && ((flags & MAP_ANONYMOUS) != 0 || is_private_copy);
}

}  // namespace

#define STACKTAP_ALLOCATOR(name, parameters, size, ...)            \
  STACKTAP_EVENT_HOOK(kAllocationHooks, void*, name, parameters) { \
    return allocate(size, STACKTAP_BOUND(name), __VA_ARGS__);      \
  }
STACKTAP_ALLOCATOR(malloc, (Size size), size, size)
STACKTAP_ALLOCATOR(valloc, (Size size), size, size)
STACKTAP_ALLOCATOR(pvalloc, (Size size), size, size)
STACKTAP_ALLOCATOR(calloc, (Size count, Size size), count* size, count, size)
STACKTAP_ALLOCATOR(memalign, (Size alignment, Size size), size, alignment, size)
STACKTAP_ALLOCATOR(aligned_alloc, (Size alignment, Size size), size, alignment, size)

// `operator new` and `operator delete`, for one object and for arrays. An alignment, a size or a `nothrow` may follow,
// and each is one register.
#define STACKTAP_NEW(rest)                                                                         \
  STACKTAP_ALLOCATOR(_Znwm##rest, (Size size, Size second, Size third), size, size, second, third) \
  STACKTAP_ALLOCATOR(_Znam##rest, (Size size, Size second, Size third), size, size, second, third)
#define STACKTAP_RELEASER(name)                                                         \
  STACKTAP_EVENT_HOOK(kFreeHooks, void, name, (void* block, Size second, Size third)) { \
    release(STACKTAP_BOUND(name), block, second, third);                                \
  }
#define STACKTAP_DELETE(rest) STACKTAP_RELEASER(_ZdlPv##rest) STACKTAP_RELEASER(_ZdaPv##rest)
// clang-format off
STACKTAP_NEW() STACKTAP_NEW(RKSt9nothrow_t) STACKTAP_NEW(St11align_val_t) STACKTAP_NEW(St11align_val_tRKSt9nothrow_t)
STACKTAP_DELETE() STACKTAP_DELETE(RKSt9nothrow_t) STACKTAP_DELETE(St11align_val_t)
STACKTAP_DELETE(St11align_val_tRKSt9nothrow_t) STACKTAP_DELETE(m) STACKTAP_DELETE(mSt11align_val_t)
    // clang-format on

    STACKTAP_EVENT_HOOK(kFreeHooks, void, free, (void* block)) {
  release(STACKTAP_BOUND(free), block);
}

// A block that is resized counts as freed and allocated anew.
STACKTAP_EVENT_HOOK(kAllocationHooks, void*, realloc, (void* block, Size size)) {
  if (may_be_live(block)) note_freed(block);
  return allocate(size, STACKTAP_BOUND(realloc), block, size);
}

STACKTAP_EVENT_HOOK(kAllocationHooks, int, posix_memalign, (void** block, Size alignment, Size size)) {
  const int error = STACKTAP_BOUND(posix_memalign)(block, alignment, size);
  if (error == 0) count_block(*block, size);
  return error;
}

#define STACKTAP_MAPPER(name)                                                                     \
  STACKTAP_EVENT_HOOK(kAllocationHooks, void*, name,                                              \
                      (void* hint, Size size, int protection, int flags, int fd, off_t offset)) { \
    if ((flags & MAP_FIXED) != 0 && may_be_live(hint)) note_freed(hint, whole_pages(size));       \
    void* const block = STACKTAP_BOUND(name)(hint, size, protection, flags, fd, offset);          \
    if (block != MAP_FAILED && takes_memory(protection, flags)) count_block(block, size);         \
    return block;                                                                                 \
  }
STACKTAP_MAPPER(mmap)
STACKTAP_MAPPER(mmap64)

STACKTAP_EVENT_HOOK(kAllocationHooks, void*, mremap, (void* old, Size old_size, Size size, int flags, void* wanted)) {
  if (may_be_live(old)) note_freed(old, whole_pages(old_size));
  void* const block = STACKTAP_BOUND(mremap)(old, old_size, size, flags, wanted);
  if (block != MAP_FAILED) count_block(block, size);
  return block;
}

STACKTAP_EVENT_HOOK(kFreeHooks, int, munmap, (void* block, Size size)) {
  if (may_be_live(block)) note_freed(block, whole_pages(size));
  return STACKTAP_BOUND(munmap)(block, size);
}

}  // namespace stacktap::agent
