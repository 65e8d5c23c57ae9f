#include "agent/events/contention.h"

#include <algorithm>
#include <array>

#include "agent/sample/kernel.h"
#include "core/store/tags.h"

namespace stacktap::agent {
namespace {

constexpr unsigned kCountBits = 16;
constexpr std::uint64_t kCountMask = (1U << kCountBits) - 1;
constexpr unsigned kSetBits = 9;

using ContentionSet = std::array<Contention, 4>;
constinit std::array<ContentionSet, 1U << kSetBits> contention_sets{};
constinit std::atomic<bool> has_contentions = false;

std::uint64_t user_of(const void* lock) noexcept { return reinterpret_cast<Address>(lock) << kCountBits; }

ContentionSet& set_of(const void* lock) noexcept {
  return contention_sets[reinterpret_cast<Address>(lock) * store::kHashMultiplier >> (64 - kSetBits)];
}

/// Returns the waiting up to `time` that was not settled before. The sums wrap, and only their differences count.
std::uint64_t settle(Contention& contention, std::uint64_t balance, std::uint64_t time) noexcept {
  const std::uint64_t waited = (balance & ~kCountMask) + (balance & kCountMask) * (time << kCountBits);
  const auto more = static_cast<std::int64_t>(waited - contention.settled.exchange(waited));
  return static_cast<std::uint64_t>(std::max<std::int64_t>(more, 0)) >> kCountBits;
}

/// Adds a waiter to `contention` if it is that of `user`, or with `may_take` if it is idle.
bool enter(Contention& contention, std::uint64_t user, std::uint64_t tag, bool may_take) noexcept {
  for (std::uint64_t seen = contention.user;;) {
    const bool is_same = (seen & ~kCountMask) == user;
    const bool is_idle = (seen & kCountMask) == 0;
    if (!is_same && !(may_take && is_idle)) return false;
    if (!contention.user.compare_exchange_weak(seen, is_same ? seen + 1 : user + 1)) continue;
    // Only a mutex remembers a waiter that gave up, and so only its holder collects what that one left.
    const bool is_mutex = store::LockTag::unpack(tag).kind == store::LockTag::Kind::mutex;
    if (is_idle && !(is_same && is_mutex)) settle(contention, contention.balance, monotonic_now());
    contention.lock_tag = tag;
    return true;
  }
}

}  // namespace

Contention* Contention::join(const void* lock, std::uint64_t tag, std::uint64_t since) noexcept {
  if (!has_contentions) has_contentions = true;
  for (const bool may_take : {false, true}) {
    for (Contention& contention : set_of(lock)) {
      if (!enter(contention, user_of(lock), tag, may_take)) continue;
      contention.balance += 1 - (since << kCountBits);
      return &contention;
    }
  }
  return nullptr;
}

void Contention::leave(std::uint64_t time, bool has_lock) noexcept {
  const std::uint64_t left = balance += (time << kCountBits) - 1;
  if (has_lock) settle(*this, left, time);
  --user;
}

// Two waiters that race may have taken an entry each.
Contention::Blame Contention::take_blame(const void* lock) noexcept {
  Blame blame;
  for (Contention& contention : set_of(lock)) {
    if ((contention.user & ~kCountMask) != user_of(lock)) continue;
    const std::uint64_t balance = contention.balance;
    const std::uint64_t waiters = balance & kCountMask;
    if (waiters == 0 && balance == contention.settled) continue;
    const std::uint64_t waiting = settle(contention, balance, monotonic_now());
    blame = {blame.waiting + waiting, std::max(blame.held, waiting / std::max<std::uint64_t>(waiters, 1)),
             contention.lock_tag};
  }
  return blame;
}

void forget_contentions() noexcept {
  if (!has_contentions.exchange(false)) return;
  for (ContentionSet& set : contention_sets) {
    for (Contention& contention : set) contention.user = contention.balance = contention.settled = 0;
  }
}

}  // namespace stacktap::agent
