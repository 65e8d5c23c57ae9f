#include "record/system/perf_ring.h"

#include <sys/mman.h>

#include <atomic>
#include <bit>

#include "record/system/errors.h"

namespace stacktap {

PerfRing::PerfRing(const Fd& event, std::size_t size)
    : page_(static_cast<perf_event_mmap_page*>(
          mmap(nullptr, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0))) {
  if (page_ == MAP_FAILED) fail_with_errno("cannot map a perf event's ring");
  words_ = {reinterpret_cast<const std::uint64_t*>(page_) + getpagesize() / sizeof words_[0], size / sizeof words_[0]};
}

PerfRing::~PerfRing() { munmap(page_, getpagesize() + words_.size_bytes()); }

PerfRing::Record PerfRing::peek() {
  if (position_ >= std::atomic_ref(page_->data_head).load(std::memory_order_acquire)) return {};
  const Record rest = words_.subspan(position_ / sizeof words_[0] % words_.size());
  const std::size_t count = std::bit_cast<perf_event_header>(rest.front()).size / sizeof words_[0];
  if (count <= rest.size()) return rest.first(count);
  joined_.assign(rest.begin(), rest.end());
  const Record start = words_.first(count - rest.size());
  joined_.insert(joined_.end(), start.begin(), start.end());
  return joined_;
}

void PerfRing::release() { std::atomic_ref(page_->data_tail).store(position_, std::memory_order_release); }

std::size_t PerfRing::room() const {
  return words_.size_bytes() - (std::atomic_ref(page_->data_head).load(std::memory_order_relaxed) - page_->data_tail);
}

}  // namespace stacktap
