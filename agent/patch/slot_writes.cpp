#include "agent/patch/slot_writes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "agent/patch/misses.h"

namespace stacktap::agent {
namespace {

// Static, like the other buffers here, since the calling thread's stack may be small.
constinit std::array<SlotWrite, 256> queued_writes{};
constinit std::size_t queued_count = 0;
constinit bool was_overtaken = false;

/// Reads the kernel's list of mappings once, and only as far as it is asked.
class Protections {
 public:
  Protections() noexcept = default;
  ~Protections() {
    if (fd_ && *fd_ >= 0) raw_syscall(SYS_close, *fd_);
  }
  Protections(const Protections&) = delete;
  Protections& operator=(const Protections&) = delete;

  /// Ask in ascending order. nullopt without /proc, or without a free descriptor.
  std::optional<int> of(Address page) noexcept {
    if (!fd_) fd_ = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    while (end_ <= page) {
      start_ = take_hex();
      end_ = take_hex();
      if (end_ == 0) return std::nullopt;
      protection_ = 0;
      for (const int bit : {PROT_READ, PROT_WRITE, PROT_EXEC}) protection_ |= take() != '-' ? bit : 0;
      while (take() != '\n') continue;
    }
    return start_ <= page ? std::optional(protection_) : std::nullopt;
  }

 private:
  char take() noexcept {
    static constinit std::array<char, 2048> text{};
    if (next_ >= size_) next_ = 0, size_ = raw_syscall(SYS_read, *fd_, text.data(), text.size());
    return next_ < size_ ? text[static_cast<std::size_t>(next_++)] : '\n';
  }

  Address take_hex() noexcept {
    Address number = 0;
    for (char digit = take(); digit >= '0'; digit = take()) {
      number = number * 16 + static_cast<Address>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return number;
  }

  std::optional<long> fd_;
  long next_ = 0;
  long size_ = 0;
  Address start_ = 0;
  Address end_ = 0;
  int protection_ = 0;
};

/// Has the kernel add 0 to a word, which gives -EFAULT unless it is writable.
long try_to_write(Address word) noexcept {
  const std::uint32_t nobody_waits = 0;
  return raw_syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1));
}

bool write_in_page(Address page, std::span<SlotWrite> writes, Protections& protections) noexcept {
  std::optional<int> protection;
  if (const long error = try_to_write(writes.front().slot); error < 0) {
    // Only the list tells whether a read-only page is executable too.
    protection = protections.of(page);
    if (!protection && error == -EFAULT) protection = PROT_READ;
    if (!protection || raw_syscall(SYS_mprotect, page, page_size(), *protection | PROT_WRITE) != 0) return false;
  }
  for (SlotWrite& write : writes) {
    const std::atomic_ref slot(*reinterpret_cast<void**>(write.slot));
    if (!slot.compare_exchange_strong(write.expected, write.value) && write.installs != nullptr) was_overtaken = true;
  }
  if (protection) raw_syscall(SYS_mprotect, page, page_size(), *protection);
  return true;
}

}  // namespace

void queue_slot_write(const SlotWrite& write) noexcept {
  if (queued_count == queued_writes.size()) was_overtaken = flush_slot_writes();
  queued_writes[queued_count++] = write;
}

bool flush_slot_writes() noexcept {
  std::span rest(queued_writes.data(), std::exchange(queued_count, 0));
  std::ranges::sort(rest, {}, &SlotWrite::slot);
  Protections protections;
  while (!rest.empty()) {
    const Address page = rest.front().slot & ~(page_size() - 1);
    const std::span writes(rest.begin(), std::ranges::lower_bound(rest, page + page_size(), {}, &SlotWrite::slot));
    rest = rest.subspan(writes.size());
    if (write_in_page(page, writes, protections)) continue;
    for (const SlotWrite& write : writes) {
      if (write.installs != nullptr) note_miss(store::Notice::calls_not_hooked, write.slot, *write.installs);
    }
  }
  return std::exchange(was_overtaken, false);
}

}  // namespace stacktap::agent
