#include "agent/patch/got_patch.h"

#include <link.h>

#include <utility>

#include "agent/glibc/modules.h"
#include "agent/glibc/namespaces.h"
#include "agent/patch/hook.h"
#include "agent/patch/misses.h"
#include "agent/patch/module_patch.h"
#include "agent/patch/slot_writes.h"

extern "C" {
[[gnu::visibility("default")]] bool stacktap_agent_has_patched = false;  // For the helper to read.
}

namespace stacktap::agent {
namespace {

constinit unsigned event_groups = 0;
constinit std::atomic<unsigned> patched_groups = 0;
constinit std::atomic<bool> patches_frozen = false;

/// The loader adds modules at the end of a namespace's list. So until one is closed, a count says which are done.
constinit std::array<std::atomic<std::size_t>, kNamespaces> modules_done{};
constinit std::atomic<bool> library_was_closed = false;
/// A thread that was binding a slot as the groups changed writes over its hook.
constinit std::atomic<bool> needs_second_look = false;

std::size_t count_modules(const link_map* module) noexcept {
  std::size_t count = 0;
  for (; module != nullptr; module = module->l_next) ++count;
  return count;
}

/// Returns whether it must be done again.
bool patch_each_module(unsigned groups, unsigned unwanted, bool starts_over) noexcept {
  for (std::size_t index = 0; index < kNamespaces; ++index) {
    const link_map* first = first_module_of_namespace(index);
    const std::size_t done = starts_over || count_modules(first) < modules_done[index] ? 0 : modules_done[index].load();
    std::size_t count = 0;
    for (const link_map* module = first; module != nullptr; module = module->l_next, ++count) {
      // In another namespace, an entry with no dynamic section stands for the loader.
      if (count < done || module->l_ld == nullptr) continue;
      if (!is_relocated(reinterpret_cast<Address>(module->l_ld))) break;  // It is still being loaded.
      patch_module(*first, *module, groups, unwanted);
    }
    modules_done[index] = count;
  }
  return flush_slot_writes();
}

void patch_namespaces(unsigned groups) noexcept {
  constexpr int kMostPasses = 4;
  const unsigned before = patched_groups.exchange(groups);
  const bool looks_again = needs_second_look.exchange((groups & ~before) != 0);
  const bool starts_over = library_was_closed.exchange(false) || groups != before || looks_again;
  bool is_due = patch_each_module(groups, before & ~groups, starts_over);
  for (int pass = 1; is_due && pass < kMostPasses; ++pass) is_due = patch_each_module(groups, 0, true);
  stacktap_agent_has_patched = (groups & kHostHooks) != 0;
}

void patch_groups(unsigned groups) noexcept {
  if (patches_frozen || (groups | patched_groups) == 0) return;
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* with) { return patch_namespaces(*static_cast<unsigned*>(with)), 1; },
      &groups);
}

}  // namespace

void patch_modules() noexcept { patch_groups(event_groups | (is_interposed() ? 0U : unsigned{kHostHooks})); }

void unpatch_modules() noexcept { patch_groups(0); }

void choose_event_hooks(unsigned groups) noexcept {
  if (std::exchange(event_groups, groups) == groups) return;
  frees_are_missed = false;
  for (Hook& hook : all_hooks()) {
    if ((hook.group & groups) != 0) hook.copies[kGlibcCopy].next = find_in_glibc(hook.name);
  }
  patch_groups(groups | (patched_groups & kHostHooks));
}

bool has_unpatched_modules() noexcept {
  bool changed = library_was_closed;
  for (std::size_t index = 0; index < kNamespaces && !changed; ++index) {
    changed = count_modules(first_module_of_namespace(index)) != modules_done[index];
  }
  return changed && !patches_frozen;
}

void patch_modules_under_load_lock() noexcept { patch_namespaces(patched_groups); }

void note_closed_library() noexcept { library_was_closed = true; }

bool freeze_patches(bool frozen) noexcept { return patches_frozen.exchange(frozen); }

}  // namespace stacktap::agent
