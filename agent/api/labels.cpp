// The C API's labels.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "agent/api/caller.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/sample/own_labels.h"

namespace stacktap::agent {
namespace {

/// A LabelRecord's text, as it is put together.
class LabelText {
 public:
  void add(std::string_view key, std::string_view value) noexcept {
    for (const std::string_view part : {key, value}) {
      fits_ = fits_ && size_ + part.size() + 1 < sizeof store::LabelRecord::text;
      if (!fits_) return;
      std::ranges::copy(part, &text_[size_]);
      size_ += part.size() + 1;
    }
  }

  [[nodiscard]] bool fits() const noexcept { return fits_; }

  [[nodiscard]] store::Id intern(LabelMemory& memory) const noexcept {
    std::uint64_t key = size_;
    for (std::size_t offset = 0; offset < size_; offset += sizeof key) {
      std::uint64_t word = 0;
      std::memcpy(&word, &text_[offset], sizeof word);
      key = store::mix(key, word);
    }
    return memory.table().intern(key, [this](auto& record) { std::copy_n(text_.begin(), size_, record.text.begin()); });
  }

 private:
  std::array<char, sizeof(store::LabelRecord)> text_{};
  std::size_t size_ = 0;
  bool fits_ = true;
};

/// Keys are kept in order, so that a set does not depend on how it was made.
LabelText text_with(store::Id base, std::string_view new_key, std::string_view new_value) noexcept {
  LabelText text;
  bool added = false;
  const store::LabelRecord* record = own_labels(base);
  for (const char* next = record != nullptr ? record->text.data() : ""; *next != '\0';) {
    const std::string_view key(next);
    const std::string_view value(key.end() + 1);
    next = value.end() + 1;
    if (key >= new_key && !std::exchange(added, true)) text.add(new_key, new_value);
    if (key != new_key) text.add(key, value);
  }
  if (!added) text.add(new_key, new_value);
  return text;
}

LabelMemory* map_label_memory_once() noexcept {
  LabelMemory* known = label_memory;
  if (known != nullptr) return known;
  const long address = raw_syscall(SYS_mmap, nullptr, sizeof(LabelMemory), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address < 0) return nullptr;
  if (!label_memory.compare_exchange_strong(known, reinterpret_cast<LabelMemory*>(address))) {
    raw_syscall(SYS_munmap, address, sizeof(LabelMemory));
  }
  return label_memory;
}

[[gnu::noinline]] stacktap_labels set_first_labels(stacktap_labels labels) noexcept {
  const ErrnoKept errno_kept;
  if (labels == STACKTAP_NO_LABELS || activate_agent() != 0) return STACKTAP_NO_LABELS;
  if (!host.interposed) {
    SignalsBlocked blocked;
    if (ThreadState* thread = register_own_thread(blocked.mask)) watch_own_exit(*thread);
  }
  return this_thread != nullptr ? std::exchange(this_thread->labels, labels) : STACKTAP_NO_LABELS;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int stacktap_labels_with(stacktap_labels base, const char* key,
                                                                   const char* value, stacktap_labels* result,
                                                                   stacktap_error* error) {
  constexpr std::array<std::string_view, 4> kReserved{"state", "syscall", "lock", "lock_kind"};
  if (key == nullptr || *key == '\0' || value == nullptr || result == nullptr) {
    return fail_with(error, "a label needs a key, a value and a place for the result");
  }
  if (std::ranges::count(kReserved, key) != 0) {
    return fail_with(error, "stacktap uses the keys state, syscall, lock and lock_kind itself. Choose another");
  }
  if (base != STACKTAP_NO_LABELS && own_labels(base) == nullptr)
    return fail_with(error, "the base is no set of labels that this process has made");
  const LabelText text = text_with(base, key, value);
  if (!text.fits()) return fail_with(error, "a set of labels holds 240 bytes of keys and values. Shorten them");
  LabelMemory* memory = map_label_memory_once();
  if (memory == nullptr)
    return fail_with(error, "there is no address space for labels, which take 4 MB. Raise ulimit -v");
  const store::Id id = text.intern(*memory);
  if (id == store::kNoId)
    return fail_with(error, "this process has made 16,000 sets of labels. Use fewer distinct values");
  *result = id;
  return 0;
}

extern "C" [[gnu::visibility("default")]] stacktap_labels stacktap_set_labels(stacktap_labels labels) {
  ThreadState* thread = this_thread;
  return thread != nullptr ? std::exchange(thread->labels, labels) : set_first_labels(labels);
}

extern "C" [[gnu::visibility("default")]] stacktap_labels stacktap_get_labels() {
  return this_thread != nullptr ? this_thread->labels : STACKTAP_NO_LABELS;
}

}  // namespace stacktap::agent
