#include "agent/patch/misses.h"

#include "agent/glibc/modules.h"
#include "agent/sample/loaded_module.h"
#include "core/base/fixed_text.h"

namespace stacktap::agent {

void note_miss(store::Notice notice, Address address, const Hook& hook) noexcept {
  const Session* session = current_session;
  const link_map* module = find_module(address).map;
  if (session == nullptr || module == nullptr || (hook.group & (kAllocationHooks | kFreeHooks | kLockHooks)) == 0)
    return;
  if (hook.group == kFreeHooks) frees_are_missed = true;
  std::string_view file = module == program_image.map ? program_image.path.data() : module->l_name;
  file.remove_prefix(file.rfind('/') + 1);

  // One function stands for its group.
  static constinit std::array<std::uint64_t, 128> noted{};
  const std::uint64_t key = store::mix(store::mix(session->tag, unwind::gnu_hash(file)),
                                       static_cast<std::uint64_t>(notice) << 8U | hook.group);
  if (std::exchange(noted[key % noted.size()], key) == key) return;

  std::string_view function = hook.name;
  if (function.starts_with("_Z")) function = hook.group == kFreeHooks ? "operator delete" : "operator new";
  FixedText<sizeof store::LogRecord::text> text;
  text << function << "/" << (file.empty() ? "The program" : file);
  session->note(notice, hook.group == kFreeHooks ? 1 : 0, text.view());
}

}  // namespace stacktap::agent
