// The `alloc` event. A block that is not sampled costs a subtraction and a jump.
#include <sys/mman.h>

#include "agent/events/byte_sampling.h"
#include "agent/events/call_site.h"
#include "agent/events/live_blocks.h"
#include "agent/patch/hook.h"
#include "agent/patch/misses.h"
#include "agent/process/session_use.h"
#include "core/arch/x86_64/float_state.h"
#include "core/store/tags.h"

namespace stacktap::agent {
namespace {

using Size = std::size_t;

[[gnu::always_inline]] inline bool is_due(Size size) noexcept {
  ThreadState* thread = this_thread;
  if (thread == nullptr) [[unlikely]]
    return true;
  std::uint64_t& left = thread->events.bytes_until_sample;
  return __builtin_expect(static_cast<long>(__builtin_sub_overflow(left, size, &left)), 0) != 0;
}

void charge_as_freed(const LiveBlock& block, const Session& session, std::uint64_t samples) noexcept {
  if (block.session_tag != session.tag) return;
  store::Account account = block.account;
  account.tag = store::kFreedTag;
  if (block.period != session.store.period()) {
    account = {.event = Event::alloc,
               .cut_short = account.cut_short,
               .labels = account.labels,
               .tag = store::freed_later_tag(block.stack_key)};
  }
  session.store.add_to(session.store.find_total(account, 0), Event::alloc, samples, block.weight);
}

void keep_live(const void* address, const LiveBlock& block, const Session& session) noexcept {
  // One at the same address was freed where no hook saw it.
  if (const auto stale = take_live_block(address)) charge_as_freed(*stale, session, 1);
  if (add_live_block(address, block)) return;
  session.store.count_loss(Event::alloc, store::Loss::live_unknown);
  charge_as_freed(block, session, 1);
}

[[gnu::noipa]] void record_block(const void* address, Size size, const unwind::Frame& caller) noexcept {
  const bool sampling = sample_in_hook([&](ThreadState& thread, const Session& session) {
    const std::uint64_t mean = session.plan().interval(Event::alloc);
    // A thread's first allocation comes here only because no distance had been drawn.
    const bool chosen =
        std::exchange(thread.events.distance_drawn, true) || draw_distance(thread.next_random(), mean) < size;
    thread.events.bytes_until_sample = mean == 0 ? ~std::uint64_t{0} : draw_distance(thread.next_random(), mean);
    if (!chosen || address == nullptr || size == 0 || mean == 0) return;

    const double blocks = 1 / chance_of_sample(size, mean);
    const auto weight = static_cast<std::uint64_t>(blocks * static_cast<double>(size));
    const double dither = static_cast<double>(thread.next_random() >> 11U) * 0x1p-53;  // Keeps the count unbiased.
    const store::Account account = account_at(caller, thread, session, Event::alloc);
    const store::Id total = session.store.charge(account, 1, weight, static_cast<std::uint64_t>(blocks + dither));
    if (total == store::kNoId) return;
    session.store.add_to_timeline(total, weight, monotonic_now(), current_cpu());
    const store::NodeRecord* leaf = session.store.nodes().at(account.stack);
    if (session.plan().tracks_live && leaf != nullptr) {
      keep_live(address, {size, weight, account, leaf->key, session.store.period(), session.tag}, session);
    }
  });
  constexpr std::uint64_t kIdleDistance = 1U << 20U;
  if (!sampling && this_thread != nullptr) this_thread->events = {.bytes_until_sample = kIdleDistance};
}

void sample_block(const void* address, Size size, const unwind::Frame& caller) noexcept {
  const DefaultFloatState float_state;
  record_block(address, size, caller);
}

/// Before the block goes back, since another thread may get the address at once. `unmapped` is for a part of a mapping.
[[gnu::noinline]] void note_freed(const void* address, Size unmapped = ~Size{0}) noexcept {
  if (!is_likely_live(address) || !is_active()) return;
  const SignalsBlocked blocked;
  const SessionUse use;
  auto block = take_live_block(address);
  if (!block || !use) return;
  const store::WriteSection section(this_thread != nullptr ? this_thread->slot : nullptr);
  const Session session = use->in_current_period();
  LiveBlock rest = *block;
  if (unmapped < block->size) {
    block->weight = static_cast<std::uint64_t>(__uint128_t{block->weight} * unmapped / block->size);
    rest.size -= unmapped;
    rest.weight -= block->weight;
    keep_live(static_cast<const char*>(address) + unmapped, rest, session);
  }
  charge_as_freed(*block, session, unmapped < block->size ? 0 : 1);
}

template <class... Arguments>
[[gnu::noipa]] void* allocate_sampled(Size size, void* (*next)(Arguments...), Arguments... arguments) {
  void* const block = next(arguments...);
  sample_block(block, size, caller_frame());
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
  if (is_due(size)) return allocate_sampled<Arguments...>(size, next, arguments...);
  if (frees_are_missed.load(std::memory_order_relaxed)) [[unlikely]]
    return allocate_checked<Arguments...>(next, arguments...);
  return next(arguments...);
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

constexpr Size whole_pages(Size size) noexcept { return (size + kPage - 1) & ~(kPage - 1); }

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
  if (error == 0 && is_due(size)) sample_block(*block, size, caller_frame());
  return error;
}

#define STACKTAP_MAPPER(name)                                                                     \
  STACKTAP_EVENT_HOOK(kAllocationHooks, void*, name,                                              \
                      (void* hint, Size size, int protection, int flags, int fd, off_t offset)) { \
    if ((flags & MAP_FIXED) != 0 && may_be_live(hint)) note_freed(hint, whole_pages(size));       \
    void* const block = STACKTAP_BOUND(name)(hint, size, protection, flags, fd, offset);          \
    if (block != MAP_FAILED && takes_memory(protection, flags) && is_due(size))                   \
      sample_block(block, size, caller_frame());                                                  \
    return block;                                                                                 \
  }
STACKTAP_MAPPER(mmap)
STACKTAP_MAPPER(mmap64)

STACKTAP_EVENT_HOOK(kAllocationHooks, void*, mremap, (void* old, Size old_size, Size size, int flags, void* wanted)) {
  if (may_be_live(old)) note_freed(old, whole_pages(old_size));
  void* const block = STACKTAP_BOUND(mremap)(old, old_size, size, flags, wanted);
  if (block != MAP_FAILED && is_due(size)) sample_block(block, size, caller_frame());
  return block;
}

STACKTAP_EVENT_HOOK(kFreeHooks, int, munmap, (void* block, Size size)) {
  if (may_be_live(block)) note_freed(block, whole_pages(size));
  return STACKTAP_BOUND(munmap)(block, size);
}

}  // namespace stacktap::agent
