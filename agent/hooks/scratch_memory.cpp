#include "agent/hooks/scratch_memory.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "agent/process/process.h"

namespace stacktap::agent {

/// Memory that a child uses in its parent's address space. `borrower` is a robust futex, which the kernel marks when
/// the child calls `exec` or dies. Such a child has no robust list of its own to replace.
struct ScratchMemory::Loan {
  robust_list_head list;
  robust_list entry;
  std::atomic<std::uint32_t> borrower;
  char* data;
  std::size_t size;
};

namespace {

using Loan = ScratchMemory::Loan;
constinit std::array<Loan, 128> loans{};

Loan* record_loan(pid_t child, char* data, std::size_t size) noexcept {
  for (Loan& loan : loans) {
    std::uint32_t before = loan.borrower;
    if ((before & FUTEX_TID_MASK) != 0 ||
        !loan.borrower.compare_exchange_strong(before, static_cast<std::uint32_t>(child))) {
      continue;
    }
    if (before == FUTEX_OWNER_DIED) raw_syscall(SYS_munmap, loan.data, loan.size);
    loan.data = data;
    loan.size = size;
    loan.entry.next = &loan.list.list;
    loan.list = {{&loan.entry}, offsetof(Loan, borrower) - offsetof(Loan, entry), nullptr};
    if (raw_syscall(SYS_set_robust_list, &loan.list, sizeof loan.list) == 0) return &loan;
    loan.borrower = 0;
    break;
  }
  return nullptr;
}

}  // namespace

ScratchMemory::ScratchMemory(std::size_t size) noexcept : size_(size) {
  const long memory = raw_syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory < 0) return;
  data_ = reinterpret_cast<char*>(memory);
  if (const pid_t pid = own_pid(); pid != host.pid && pid == own_tid()) loan_ = record_loan(pid, data_, size);
}

ScratchMemory::~ScratchMemory() {
  if (loan_ != nullptr) {
    raw_syscall(SYS_set_robust_list, nullptr, sizeof(robust_list_head));
    loan_->borrower = 0;
  }
  if (data_ != nullptr) raw_syscall(SYS_munmap, data_, size_);
}

}  // namespace stacktap::agent
