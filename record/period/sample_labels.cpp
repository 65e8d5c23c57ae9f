#include "record/period/sample_labels.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <map>

#include "report/model/labels.h"
#include "report/model/thread_wait.h"

namespace stacktap {

std::string name_of_call(long number) {
  static const std::map<long, const char*> names{
#include "system_call_names.inc"
  };
  const auto found = names.find(number);
  return found != names.end() ? found->second : fmt::format("syscall {}", number);
}

report::Labels labels_of(store::WallTag tag) {
  using State = store::WallTag::State;
  if (tag.state == State::gil) return {{report::kStateLabel, report::kGilWait}};
  const char* state = tag.state == State::disk ? report::kDiskWait : report::kSleeping;
  report::Labels labels{{report::kStateLabel, tag.state == State::runnable ? report::kRunnable : state}};
  if (tag.call >= 0)
    labels.emplace_back(report::kCallLabel, tag.waits_for_lock ? report::kLockWaitCall : name_of_call(tag.call));
  if (tag.holds != store::WallTag::Holds::nothing)
    labels.emplace_back(report::kHoldsLabel,
                        tag.holds == store::WallTag::Holds::wanted_lock ? report::kSurelyHolds : report::kMayHold);
  return labels;
}

report::Labels kernel_labels(std::uint64_t tag, std::optional<int> call) {
  if (tag == store::kPageFaultTag) return {{report::kCallLabel, report::kPageFaultCall}};
  return {{report::kCallLabel, call ? name_of_call(*call) : report::kUnknownCall}};
}

report::Labels lock_labels(std::uint64_t tag) {
  constexpr std::array kKinds{report::kBareLock, "mutex", "rwlock", "semaphore"};
  const auto lock = store::LockTag::unpack(tag);
  const bool is_sure = (tag & store::kPerhapsNoLockTag) == 0;
  return {{report::kLockLabel, fmt::format("{:#x}", lock.place)},
          {report::kLockKindLabel, is_sure ? kKinds[static_cast<std::size_t>(lock.kind)] : report::kAnyFutex}};
}

report::Labels labels_of(const store::LabelRecord& record) {
  const auto copy = record.text;
  report::Labels labels;
  for (std::string_view text(copy.data(), copy.size()); !text.empty() && text.front() != '\0';) {
    const std::string_view key = take_item(text, '\0');
    labels.emplace_back(key, take_item(text, '\0'));
  }
  return labels;
}

}  // namespace stacktap
