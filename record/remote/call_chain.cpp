#include "record/remote/call_chain.h"

#include <utility>

namespace stacktap {

void CopyWithCallChain::place_chain() {
  Address fp = fp_;
  for (const Address returns_to : std::exchange(chain_, {}).subspan(1)) {
    Address next = 0;
    Address copied = 0;
    if (words_.empty() && copy_.read(fp, next) && copy_.read(fp + unwind::kWord, copied)) {
      if (unwind::without_signature(copied) != unwind::without_signature(returns_to)) return;
    } else {
      const auto distance = find_frame_pointer_(returns_to);
      words_[fp + unwind::kWord] = returns_to;
      words_[fp] = next = distance ? fp + 2 * unwind::kWord + *distance : 0;
      if (!distance) return;
    }
    fp = next;
  }
}

bool CopyWithCallChain::read(Address address, Address& value) {
  if (copy_.read(address, value)) return true;
  if (!chain_.empty()) place_chain();
  const auto found = words_.find(address);
  if (found != words_.end()) value = found->second;
  return found != words_.end();
}

}  // namespace stacktap
