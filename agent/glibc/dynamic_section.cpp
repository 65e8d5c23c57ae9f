#include "agent/glibc/dynamic_section.h"

#include "core/unwind/elf_module.h"

namespace stacktap::agent {

void* DynamicSection::find(const char* name) const noexcept {
  if (const auto* gnu = table<std::uint32_t>(DT_GNU_HASH)) {
    const std::uint32_t hash = unwind::gnu_hash(name);
    const std::uint32_t bucket_count = gnu[0];
    const std::uint32_t filter_words = gnu[2];
    const auto* filter = reinterpret_cast<const std::uint64_t*>(gnu + 4);
    if (bucket_count == 0 || (filter[hash / 64 & (filter_words - 1)] >> hash % 64 & 1U) == 0) return nullptr;
    const auto* buckets = reinterpret_cast<const std::uint32_t*>(filter + filter_words);
    const std::uint32_t* links = buckets + bucket_count - gnu[1];
    for (std::uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
      if (void* found = (links[index] | 1U) == (hash | 1U) ? address_if_named(index, name) : nullptr) return found;
      if ((links[index] & 1U) != 0) break;
    }
  } else if (const auto* old = table<std::uint32_t>(DT_HASH); old != nullptr && old[0] != 0) {
    const std::uint32_t* links = old + 2 + old[0];
    for (std::uint32_t index = old[2 + unwind::system_v_hash(name) % old[0]]; index != 0; index = links[index]) {
      if (void* found = address_if_named(index, name)) return found;
    }
  }
  return nullptr;
}

void* DynamicSection::address_if_named(std::uint32_t index, const char* name) const noexcept {
  const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[index];
  const auto* versions = table<std::uint16_t>(DT_VERSYM);
  if (symbol.st_shndx == SHN_UNDEF || (versions != nullptr && (versions[index] & unwind::kHiddenVersion) != 0)) {
    return nullptr;
  }
  const char* own = table<char>(DT_STRTAB) + symbol.st_name;
  for (; *name != '\0' && *name == *own; ++name) ++own;
  if (*name != *own) return nullptr;
  void* const address = reinterpret_cast<void*>(bias_ + symbol.st_value);
  return ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)() : address;
}

}  // namespace stacktap::agent
