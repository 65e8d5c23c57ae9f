#include "agent/glibc/module_list.h"

#include <pthread.h>
#include <sys/uio.h>

#include <array>
#include <atomic>

#include "agent/glibc/dynamic_section.h"
#include "agent/glibc/namespaces.h"
#include "agent/glibc/symbols.h"

namespace stacktap::agent {
namespace {

/// The start of a `struct link_namespaces`.
struct Namespace {
  std::atomic<const link_map*> first;
  std::atomic<unsigned> count;
};

/// Where the loader's private data is. Distributions have added fields, so the places are searched for.
struct LoaderLayout {
  Address namespaces = 0;  ///< `_rtld_global` begins with them.
  std::size_t namespace_size = 0;
  const std::atomic<std::uint64_t>* loads = nullptr;  ///< `_dl_load_adds`
  std::size_t range_offset = 0;                       ///< Of `l_map_start` and `l_map_end` in a `link_map`.
  std::size_t flags_offset = 0;                       ///< Of `l_type` and `l_relocated`.

  [[nodiscard]] const Namespace& namespace_at(std::size_t index) const noexcept {
    return *reinterpret_cast<const Namespace*>(namespaces + index * namespace_size);
  }
};
constinit LoaderLayout layout;

struct Range {
  Address start;
  Address end;
};

/// The copy, under a sequence lock. A reader that meets a writer reads the loader's list itself.
struct ListCopy {
  struct Entry {
    std::atomic<Address> start;
    std::atomic<Address> end;
    std::atomic<const link_map*> map;
  };
  std::atomic<std::uint64_t> version;  ///< Odd while it is written.
  std::atomic<std::uint64_t> generation;
  std::atomic<std::size_t> size;
  std::array<Entry, 4096> entries;
};
constinit ListCopy copy{};

/// Changes whenever a module is loaded or unloaded. Never 0.
std::uint64_t current_generation() noexcept {
  std::uint64_t modules = 0;
  for (std::size_t i = 0; i < kNamespaces; ++i) modules += layout.namespace_at(i).count;
  return *layout.loads << 20U | modules;
}

/// Another thread may free `module` at any moment, so the kernel does the reading. Where a sandbox refuses that call,
/// a probe comes first.
bool read_entry(const link_map* module, const link_map*& next, Range& range) noexcept {
  const auto* range_field = reinterpret_cast<const Range*>(reinterpret_cast<Address>(module) + layout.range_offset);
  const std::array<iovec, 2> into{{{&next, sizeof(Address)}, {&range, sizeof range}}};
  const std::array<iovec, 2> from{
      {{const_cast<link_map**>(&module->l_next), sizeof(Address)}, {const_cast<Range*>(range_field), sizeof range}}};
  const long size = raw_syscall(SYS_process_vm_readv, raw_syscall(SYS_gettid), into.data(), 2, from.data(), 2, 0);
  if (size >= 0 || size == -EFAULT) return size == sizeof(Address) + sizeof range;
  if (!is_readable(reinterpret_cast<Address>(&module->l_next)) ||
      !is_readable(reinterpret_cast<Address>(&range_field->end))) {
    return false;
  }
  next = module->l_next;
  range = *range_field;
  return true;
}

/// Calls `take(module, range)` for each module. False if the list changed meanwhile, so that some may be wrong.
template <class Take>
bool read_loader_list(std::uint64_t generation, Take take) noexcept {
  for (std::size_t i = 0; i < kNamespaces; ++i) {
    const link_map* module = layout.namespace_at(i).first;
    for (unsigned left = layout.namespace_at(i).count; module != nullptr && left > 0; --left) {
      const link_map* next = nullptr;
      Range range{};
      if (!read_entry(module, next, range) || current_generation() != generation) return false;
      take(module, range);
      module = next;
    }
  }
  return true;
}

/// From the last, since a library may lie in a gap between the program's segments.
bool find_in_copy(Address address, std::uint64_t generation, FoundModule& found) noexcept {
  const std::uint64_t version = copy.version;
  if (version % 2 != 0 || copy.generation != generation) return false;
  for (std::size_t i = copy.size; i-- > 0 && found.map == nullptr;) {
    const ListCopy::Entry& entry = copy.entries[i];
    if (address >= entry.start && address < entry.end) found = {entry.map, entry.start};
  }
  return copy.version == version;
}

/// Finds `address` in the loader's list, and renews the copy on the way unless another thread is doing so.
bool find_in_loader_list(Address address, std::uint64_t generation, FoundModule& found) noexcept {
  std::uint64_t version = copy.version & ~std::uint64_t{1};
  const bool renews = copy.version.compare_exchange_strong(version, version + 1);
  std::size_t size = 0;
  const bool whole = read_loader_list(generation, [&](const link_map* module, Range range) {
    if (address >= range.start && address < range.end) found = {module, range.start};
    if (!renews || size++ >= copy.entries.size()) return;
    copy.entries[size - 1].start = range.start;
    copy.entries[size - 1].end = range.end;
    copy.entries[size - 1].map = module;
  });
  if (renews) {
    copy.size = std::min(size, copy.entries.size());
    copy.generation = whole && size <= copy.entries.size() ? generation : 0;
    copy.version = version + 2;
  }
  return whole || found.map != nullptr;
}

bool is_recursive_mutex(Address address) noexcept {
  return reinterpret_cast<const pthread_mutex_t*>(address)->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP;
}

/// After the namespaces come their number, two or three recursive mutexes, and the count of loads.
bool find_loader_state() noexcept {
  constexpr std::size_t kSmallestNamespace = 96;
  constexpr std::size_t kLargestNamespace = 192;
  const link_map* loader = _r_debug.r_map;
  while (loader != nullptr && loader->l_addr != _r_debug.r_ldbase) loader = loader->l_next;
  if (loader == nullptr) return false;
  layout.namespaces = reinterpret_cast<Address>(DynamicSection(*loader).find("_rtld_global"));
  for (std::size_t size = kSmallestNamespace; layout.namespaces != 0 && size <= kLargestNamespace; size += 8) {
    Address field = layout.namespaces + kNamespaces * size + sizeof(std::size_t);
    if (!is_recursive_mutex(field) || !is_recursive_mutex(field + sizeof(pthread_mutex_t))) continue;
    while (is_recursive_mutex(field)) field += sizeof(pthread_mutex_t);
    layout.namespace_size = size;
    layout.loads = reinterpret_cast<const std::atomic<std::uint64_t>*>(field);
    return layout.namespace_at(0).first == _r_debug.r_map && *layout.loads >= layout.namespace_at(0).count;
  }
  return false;
}

/// libc starts at its bias, and its program headers follow its ELF header, so both fields are known by their values.
bool find_module_fields(const link_map& libc) noexcept {
  constexpr std::size_t kMostWords = 144;
  constexpr std::size_t kFromHeadersToFlags = 116;
  const auto* words = reinterpret_cast<const Address*>(&libc);
  for (std::size_t i = 1; i < kMostWords && layout.range_offset == 0; ++i) {
    if (words[i] == libc.l_addr + sizeof(Elf64_Ehdr)) layout.flags_offset = i * unwind::kWord + kFromHeadersToFlags;
    if (words[i] == libc.l_addr) layout.range_offset = i * unwind::kWord;
  }
  return layout.range_offset != 0 && layout.flags_offset != 0 && is_marked_relocated(libc);
}

}  // namespace

bool set_up_module_list() noexcept { return find_loader_state() && find_module_fields(libc_module()); }

FoundModule find_in_module_list(Address address) noexcept {
  constexpr int kTries = 4;
  for (int tries = 0; tries < kTries; ++tries) {
    const std::uint64_t generation = current_generation();
    if (FoundModule found; find_in_copy(address, generation, found)) return found;
    if (FoundModule found; find_in_loader_list(address, generation, found)) return found;
  }
  return {};
}

const link_map* first_listed_module(std::size_t index) noexcept { return layout.namespace_at(index).first; }

bool is_marked_relocated(const link_map& module) noexcept {
  constexpr unsigned kFromDlopen = 1U << 1U;
  constexpr unsigned kRelocated = 1U << 2U;
  constexpr unsigned kInitialised = 1U << 3U;
  // The loader sets `l_relocated` a moment before it makes the GOT read-only.
  const unsigned flags = reinterpret_cast<const std::uint8_t*>(&module)[layout.flags_offset];
  return (flags & ((flags & kFromDlopen) != 0 ? kInitialised : kRelocated)) != 0;
}

void reset_module_list_after_fork() noexcept {
  if (copy.version % 2 == 0) return;
  copy.generation = 0;
  ++copy.version;
}

}  // namespace stacktap::agent
