#include "record/sources/kernel_counter.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/arch/native/perf_registers.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

constexpr std::size_t kRingSize = std::size_t{512} * 1024;

class StackCopy final : public unwind::Memory {
 public:
  StackCopy(Address start, std::span<const std::uint64_t> words) : start_(start), words_(words) {}
  virtual ~StackCopy() = default;

  bool read(Address address, Address& value) override {
    const Address index = (address - start_) / unwind::kWord;
    if (index >= words_.size()) return false;
    value = words_[index];
    return true;
  }

 private:
  Address start_;
  std::span<const std::uint64_t> words_;
};

}  // namespace

KernelCounter::KernelCounter(const store::Store& store, OutsideStacks& stacks, Event event, store::Id process,
                             pid_t tid)
    : store_(store),
      stacks_(stacks),
      event_(event),
      process_(process),
      tid_(tid),
      thread_(stacks.add_thread(process, tid)),
      part_(store.part()),
      file_(open_perf_event(info_of(event).counter, tid, store.settings().plan.interval(event))) {
  if (!file_) fail_with_errno("cannot open a perf event");
  mapping_ = mmap(nullptr, getpagesize() + kRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (mapping_ == MAP_FAILED) fail_with_errno("cannot map a perf event's ring");
  ioctl(file_.get(), PERF_EVENT_IOC_ENABLE, 0);
}

KernelCounter::~KernelCounter() { munmap(mapping_, getpagesize() + kRingSize); }

// The fields come in the order of linux/perf_event.h: time, CPU, the registers' ABI, the registers, and the stack
// between its reserved and its real size.
void KernelCounter::take_sample(std::span<const std::uint64_t> words) {
  enum Field : std::uint8_t {
    kTime,
    kCpu,
    kAbi,
    kRegisters,
    kReserved = kRegisters + std::popcount(kPerfFrameMask),
    kStack
  };
  if (words.size() <= kStack || words[kAbi] != PERF_SAMPLE_REGS_ABI_64) return;
  const auto copied = words.subspan(kStack, words.size() - kStack - 1);
  const unwind::Registers registers = frame_of_sample(words.subspan(kRegisters));
  StackCopy copy(registers.sp(), copied.first(std::min(copied.size(), words.back() / unwind::kWord)));
  const store::InternedStack stack = stacks_.intern(process_, [&](RemoteWalker& walker) {
    const auto is_fresh = [&](bool is_unmoved) { return is_unmoved && now() - words[kTime] < kFreshSample; };
    RemoteStack walked = walker.walk_sample(registers, copy, {}, {nullptr, is_fresh});
    if (walked.loss && !store_.paused()) store_.count_loss(event_, *walked.loss);
    return walked;
  });
  const std::uint64_t weight = store_.settings().plan.interval(event_);
  charged_ += weight;
  if (store_.paused()) return;
  if (std::exchange(part_, store_.part()) != store_.part()) thread_ = stacks_.add_thread(process_, tid_);
  store_.add_sample({stack.id, thread_, event_, stack.cut_short}, weight, words[kTime],
                    static_cast<std::uint32_t>(words[kCpu]));
}

void KernelCounter::drain() {
  auto& page = *static_cast<perf_event_mmap_page*>(mapping_);
  const auto* ring = static_cast<const std::uint64_t*>(mapping_) + getpagesize() / unwind::kWord;
  const auto word_at = [ring](std::uint64_t position) { return ring[position % kRingSize / unwind::kWord]; };
  const std::uint64_t head = std::atomic_ref(page.data_head).load(std::memory_order_acquire);
  std::vector<std::uint64_t> words;
  for (std::uint64_t tail = page.data_tail; tail < head;) {
    const auto header = std::bit_cast<perf_event_header>(word_at(tail));
    words.clear();
    for (std::uint64_t offset = sizeof header; offset < header.size; offset += unwind::kWord)
      words.push_back(word_at(tail + offset));
    tail += header.size;
    std::atomic_ref(page.data_tail).store(tail, std::memory_order_release);
    if (header.type == PERF_RECORD_SAMPLE) take_sample(words);
    if (header.type == PERF_RECORD_LOST) store_.count_loss(event_, store::Loss::ring_full, words.at(1));
  }
}

std::uint64_t KernelCounter::unsampled() const {
  std::uint64_t count = 0;
  return read(file_.get(), &count, sizeof count) == sizeof count && count > charged_ ? count - charged_ : 0;
}

}  // namespace stacktap
