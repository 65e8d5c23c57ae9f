#include "record/processes/outside_stacks.h"

#include "core/unwind/frame_buffer.h"

namespace stacktap {

store::InternedStack OutsideStacks::no_access() const {
  return store_.intern_stack(std::array<store::Id, 1>{store::kNoAccess});
}

store::Id OutsideStacks::location_of(const RemoteFrame& frame, store::Id process, Reader& reader) const {
  RemoteModule* module = frame.module;
  auto [entry, is_new] = reader.modules.try_emplace(module);
  if (is_new) {
    const auto id = module != nullptr ? module->build_id() : std::vector<std::uint8_t>();
    std::string path = module != nullptr ? module->path() : "";
    if (path == "[vdso]") path = "linux-vdso.so.1";
    // The agent keeps generated code under its process's id.
    const std::uint64_t key =
        module == nullptr ? process : std::hash<std::string>()(path + std::string(id.begin(), id.end()));
    entry->second = store_.modules().intern(key, [&](store::ModuleRecord& record) {
      record.process = process;
      record.start = frame.address;
      record.kind = module != nullptr ? store::ModuleKind::elf : store::ModuleKind::generated;
      record.build_id_size = static_cast<std::uint8_t>(std::min(id.size(), record.build_id.size()));
      std::copy_n(id.begin(), record.build_id_size, record.build_id.begin());
      path.copy(record.path.data(), record.path.size() - 1);
      record.whole.store(1, std::memory_order_release);
    });
  }
  const Address after_signal = frame.rule.kind == unwind::RuleKind::signal ? 1 : 0;  // No call comes before it.
  return store_.intern_location(entry->second,
                                frame.address + after_signal - (module != nullptr ? module->elf().bias : 0));
}

store::InternedStack OutsideStacks::intern(store::Id process, const std::function<RemoteStack(RemoteWalker&)>& walk) {
  auto [entry, is_new] = readers_.try_emplace(process);
  try {
    if (is_new) entry->second = std::make_unique<Reader>(processes_.find(process)->pid);
  } catch (const std::system_error&) {
    return no_access();
  }
  if (!entry->second) return no_access();

  const RemoteStack stack = walk(entry->second->walker);
  unwind::FrameBuffer::Storage storage;
  unwind::FrameBuffer frames(storage);
  for (const RemoteFrame& frame : stack.frames) frames.add(location_of(frame, process, *entry->second));
  return store_.intern_stack(frames.finish(stack.rooted));
}

store::Id OutsideStacks::add_thread(store::Id process, pid_t tid) const {
  store::ThreadRecord record{process,
                             processes_.find(process)->in_other_namespace ? proc::Status(tid).inner_id() : tid};
  proc::name_of(tid).copy(record.name.data(), record.name.size() - 1);
  return store_.add_thread(record);
}

void OutsideStacks::forget_ended_processes() {
  std::erase_if(readers_, [this](const auto& entry) { return !processes_.find(entry.first)->handle; });
}

}  // namespace stacktap
