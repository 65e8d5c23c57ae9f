#include "agent/sample/python_modules.h"

#include "agent/glibc/dynamic_section.h"
#include "core/arch/native/thread_block.h"
#include "core/runtimes/python/threads.h"

namespace stacktap::agent {
namespace {

namespace python = runtimes::python;

/// None is used twice, since a walk may still be reading it. Threads that meet a module at once take one each.
constinit std::array<LoadedPython, 32> pythons{};
constinit std::atomic<store::Id> pythons_taken = 0;

unwind::CodeRange export_of(const unwind::ElfModule& module, const char* name) noexcept {
  const DynamicSection section(module.bias, reinterpret_cast<const Elf64_Dyn*>(module.address_of(PT_DYNAMIC)));
  const Elf64_Sym* symbol = section.symbol(name);
  if (symbol == nullptr) return {};
  return {module.bias + symbol->st_value, module.bias + symbol->st_value + symbol->st_size};
}

unwind::CodeRange extent_of(const unwind::ElfModule& module) noexcept {
  unwind::CodeRange extent{module.address_of(PT_LOAD)};
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type == PT_LOAD) extent.end = module.bias + segment.p_vaddr + segment.p_memsz;
  }
  return extent;
}

[[gnu::noinline]] LoadedPython* find_or_add_python(LoadedModule& module) noexcept {
  const unwind::CodeRange extent = extent_of(module.elf());
  for (LoadedPython& known : pythons) {
    if (known.tag.load(std::memory_order_acquire) != 0 && known.module.start == extent.start &&
        known.module.end == extent.end) {
      return &known;
    }
  }
  const store::Id id = store::take_id(pythons_taken, pythons.size());
  if (id == store::kNoId) return nullptr;
  python::Exports exports;
  for (std::size_t i = 0; i < exports.size(); ++i) exports[i] = export_of(module.elf(), python::kExportNames[i]);
  pythons[id].module = extent;
  pythons[id].build = python::describe_build(exports, module.unwind_table());
  return &pythons[id];
}

/// What `pthread_getspecific` gives, or gave before the key was deleted. That function may write, so it is not called.
Address thread_specific(std::uint32_t key, OwnHeap& heap) noexcept {
  constexpr std::uint32_t kKeysPerBlock = 32;
  const auto* blocks = reinterpret_cast<const Address*>(own_thread_block() + kSpecificBlocksOffset);
  const Address block = blocks[key / kKeysPerBlock];
  const Address value = block + (2 * (key % kKeysPerBlock) + 1) * unwind::kWord;
  if (block - own_thread_block() < kSpecificBlocksOffset) return *reinterpret_cast<const Address*>(value);
  return block != 0 ? python::value_at(heap, value) : 0;
}

bool is_own_state(const python::Build& build, OwnHeap& heap, Address state) noexcept {
  return state != 0 && python::value_at(heap, state + build.layout.thread_id) == own_thread_block() &&
         python::has_frames(build, heap, state);
}

/// No version publishes its key, and it changes after a `fork`. A thread that runs a second interpreter, as under
/// mod_wsgi, may have that state under no key.
[[gnu::noinline]] Address search_for_own_state(LoadedPython& loaded, OwnHeap& heap) noexcept {
  constexpr std::uint32_t kKeys = 1024;
  const python::Build& build = loaded.build;
  const python::Layout& at = build.layout;
  const Address newest = python::value_at(heap, build.runtime + at.runtime_interpreters);
  if (newest == 0) return 0;
  if (python::value_at(heap, newest + at.interpreter_next) != 0)
    return python::find_thread_state(build, heap, [&](Address state) { return is_own_state(build, heap, state); });
  for (std::uint32_t key = 0; key < kKeys; ++key) {
    const Address state = thread_specific(key, heap);
    if (!is_own_state(build, heap, state) || python::value_at(heap, state + at.thread_interpreter) != newest) continue;
    loaded.state_key.store(key + 1, std::memory_order_relaxed);
    return state;
  }
  return 0;
}

}  // namespace

void look_for_python(LoadedModule& module, std::uint32_t tag, const Session& session) noexcept {
  if (export_of(module.elf(), python::kExportNames[python::kInitialize]).start == 0) return;
  LoadedPython* found = find_or_add_python(module);
  if (found == nullptr) return;
  const bool is_new_to_profile = found->tag.exchange(tag, std::memory_order_acq_rel) != tag;
  if (found->build.is_known) return loaded_python.store(found, std::memory_order_release);
  std::array<char, 32> name;
  if (is_new_to_profile) session.note(store::Notice::unknown_runtime, 0, name_of(found->build, name));
}

Address own_python_state(LoadedPython& loaded, OwnHeap& heap) noexcept {
  constexpr std::size_t kStateSize = 360;  // As far as the `_PyCFrame` in it.
  const python::Build& build = loaded.build;
  const std::uint32_t key = loaded.state_key.load(std::memory_order_relaxed);
  Address state = key != 0 ? thread_specific(key - 1, heap) : 0;
  if (state != 0 && python::is_abandoned(build, heap, state)) return 0;
  if (state != 0 && heap.vouch_for(state, kStateSize) && is_own_state(build, heap, state)) return state;
  state = search_for_own_state(loaded, heap);
  return state != 0 && !python::is_abandoned(build, heap, state) ? state : 0;
}

}  // namespace stacktap::agent
