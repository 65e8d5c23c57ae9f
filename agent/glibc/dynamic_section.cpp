#include "agent/glibc/dynamic_section.h"

#include "core/unwind/elf_module.h"

namespace stacktap::agent {

void* DynamicSection::find(const char* name, std::uint32_t version) const noexcept {
  const Elf64_Sym* found = symbol(name, version);
  if (found == nullptr) return nullptr;
  void* const address = reinterpret_cast<void*>(bias_ + found->st_value);
  return ELF64_ST_TYPE(found->st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)() : address;
}

const Elf64_Sym* DynamicSection::symbol(const char* name, std::uint32_t version) const noexcept {
  if (const auto* gnu = table<std::uint32_t>(DT_GNU_HASH)) {
    const std::uint32_t hash = unwind::gnu_hash(name);
    const std::uint32_t bucket_count = gnu[0];
    const std::uint32_t filter_words = gnu[2];
    const auto* filter = reinterpret_cast<const std::uint64_t*>(gnu + 4);
    if (bucket_count == 0 || (filter[hash / 64 & (filter_words - 1)] >> hash % 64 & 1U) == 0) return nullptr;
    const auto* buckets = reinterpret_cast<const std::uint32_t*>(filter + filter_words);
    const std::uint32_t* links = buckets + bucket_count - gnu[1];
    for (std::uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
      if (const auto* found = (links[index] | 1U) == (hash | 1U) ? symbol_if_named(index, name, version) : nullptr)
        return found;
      if ((links[index] & 1U) != 0) break;
    }
  } else if (const auto* old = table<std::uint32_t>(DT_HASH); old != nullptr && old[0] != 0) {
    const std::uint32_t* links = old + 2 + old[0];
    for (std::uint32_t index = old[2 + unwind::system_v_hash(name) % old[0]]; index != 0; index = links[index]) {
      if (const auto* found = symbol_if_named(index, name, version)) return found;
    }
  }
  return nullptr;
}

std::uint32_t DynamicSection::version_of(std::uint32_t index) const noexcept {
  const auto* versions = table<std::uint16_t>(DT_VERSYM);
  const unsigned number = versions != nullptr ? versions[index] & (unwind::kHiddenVersion - 1U) : 0;
  if (number <= VER_NDX_GLOBAL) return 0;
  const auto at = []<class Entry>(const void* from, std::uint32_t distance, const Entry*& entry) {
    entry = distance != 0 ? reinterpret_cast<const Entry*>(static_cast<const char*>(from) + distance) : nullptr;
  };
  for (const auto* own = table<Elf64_Verdef>(DT_VERDEF); own != nullptr; at(own, own->vd_next, own)) {
    if (own->vd_ndx == number) return own->vd_hash;
  }
  for (const auto* file = table<Elf64_Verneed>(DT_VERNEED); file != nullptr; at(file, file->vn_next, file)) {
    const Elf64_Vernaux* needed = nullptr;
    for (at(file, file->vn_aux, needed); needed != nullptr; at(needed, needed->vna_next, needed)) {
      if (needed->vna_other == number) return needed->vna_hash;
    }
  }
  return 0;
}

const Elf64_Sym* DynamicSection::symbol_if_named(std::uint32_t index, const char* name,
                                                 std::uint32_t version) const noexcept {
  const Elf64_Sym& entry = table<Elf64_Sym>(DT_SYMTAB)[index];
  if (entry.st_shndx == SHN_UNDEF) return nullptr;
  const auto* versions = table<std::uint16_t>(DT_VERSYM);
  const bool hidden = versions != nullptr && (versions[index] & unwind::kHiddenVersion) != 0;
  const std::uint32_t has = version != 0 ? version_of(index) : 0;
  if (has != 0 ? has != version : hidden) return nullptr;
  const char* own = table<char>(DT_STRTAB) + entry.st_name;
  for (; *name != '\0' && *name == *own; ++name) ++own;
  return *name == *own ? &entry : nullptr;
}

}  // namespace stacktap::agent
