#include "agent/sample/loaded_module.h"

#include <algorithm>

#include "agent/glibc/modules.h"
#include "agent/sample/kernel.h"
#include "core/store/file_rules.h"

namespace stacktap::agent {
namespace {

std::uint64_t mix_text(std::uint64_t hash, const char* text) noexcept {
  for (; *text != '\0'; ++text) hash = store::mix(hash, static_cast<std::uint8_t>(*text));
  return hash;
}

/// The loader keeps a relative name as it was given. The vDSO's name has no slash, and stays as it is.
void write_absolute_path(const char* name, std::span<char> path) noexcept {
  std::size_t size = 0;
  const char* slash = name;
  while (*slash != '\0' && *slash != '/') ++slash;
  if (*slash == '/' && slash != name) {
    size = static_cast<std::size_t>(std::max(raw_syscall(SYS_getcwd, path.data(), path.size() - 1), 0L));
    if (size != 0) path[size - 1] = '/';
  }
  for (; *name != '\0' && size + 1 < path.size(); ++name) path[size++] = *name;
  path[size] = '\0';
}

}  // namespace

std::optional<LoadedModule> LoadedModule::at(Address address) noexcept {
  const link_map* map = find_module(address).map;
  return map != nullptr ? std::optional(LoadedModule(map, segments_of(*map))) : std::nullopt;
}

std::uint32_t LoadedModule::tag(const Session& session) const noexcept {
  if (std::ranges::find(program_image.never_unloaded, map_) != program_image.never_unloaded.end()) return session.tag;
  // A session's own tag is small, so the top bit keeps the two kinds apart.
  return static_cast<std::uint32_t>(store::mix(store::mix(content_hash(), elf_.bias), session.tag)) | 1U << 31U;
}

store::Id LoadedModule::id_in(const Session& session) const noexcept {
  return session.store.modules().intern(mix_text(content_hash(), path()), [&](auto& record) {
    const auto id = build_id();
    record.process = session.process;
    // Its data stays mapped from its file, where a server has moved its code to huge pages.
    record.start = reinterpret_cast<Address>(map_->l_ld);
    record.kind = store::ModuleKind::elf;
    record.build_id_size = static_cast<std::uint8_t>(std::min(id.size(), record.build_id.size()));
    for (std::size_t i = 0; i < record.build_id_size; ++i) record.build_id[i] = id[i];
    write_absolute_path(path(), record.path);
    record.whole.store(1, std::memory_order_release);
  });
}

store::Id LoadedModule::location_of(Address address, const Session& session, store::Id reserve) const noexcept {
  return session.store.intern_location(id_in(session), address - elf_.bias, reserve);
}

std::optional<unwind::CopiedTable> LoadedModule::file_rules(const Session& session) const noexcept {
  const auto bytes = store::ask_for_file_rules(session.store, id_in(session));
  return bytes ? std::optional(unwind::CopiedTable(*bytes, elf_.bias)) : std::nullopt;
}

bool LoadedModule::read(Address address, Address& value) {
  if (address - readable_from_ >= readable_size_) {
    // An aligned word that ends, or begins, in a segment lies in one of its pages.
    const Elf64_Phdr* segment = elf_.segment_at(address, 1, PF_R);
    if (segment == nullptr) segment = elf_.segment_at(address + unwind::kWord - 1, 1, PF_R);
    if (segment == nullptr) return false;
    readable_from_ = elf_.bias + segment->p_vaddr;
    readable_size_ = segment->p_memsz;
  }
  if (address % unwind::kWord != 0) return false;
  value = *reinterpret_cast<const Address*>(address);
  return true;
}

std::span<const std::uint8_t> LoadedModule::build_id() const noexcept {
  for (const Elf64_Phdr& segment : elf_.segments) {
    const Address start = elf_.bias + segment.p_vaddr;
    if (segment.p_type != PT_NOTE || elf_.segment_at(start, segment.p_memsz, PF_R) == nullptr) continue;
    const auto id =
        unwind::build_id_in({reinterpret_cast<const std::uint8_t*>(start), segment.p_memsz}, segment.p_align);
    if (!id.empty()) return id;
  }
  return {};
}

const char* LoadedModule::path() const noexcept {
  return map_ == program_image.map ? program_image.path.data() : map_->l_name;
}

std::uint64_t LoadedModule::content_hash() const noexcept {
  std::uint64_t hash = store::kHashMultiplier;
  if (const auto id = build_id(); id.size() >= sizeof hash) {
    __builtin_memcpy(&hash, id.data(), sizeof hash);
    return hash;
  }
  for (const Elf64_Phdr& segment : elf_.segments) hash = store::mix(hash, segment.p_vaddr ^ segment.p_memsz << 32U);
  return mix_text(hash, path());
}

// There is no end to the addresses of generated code, or to processes. Past half of a table they share one entry, so
// that code from files always has room.
store::Id generated_code_location(Address address, const Session& session) noexcept {
  const store::Store& store = session.store;
  const auto module_of = [&](store::Id process, store::Id reserve) {
    const auto fill = [process](store::ModuleRecord& record) {
      record.process = process;
      record.kind = store::ModuleKind::generated;
      record.whole.store(1, std::memory_order_release);
    };
    return store.modules().intern(process, fill, reserve);
  };
  const store::Id own = store.intern_location(module_of(session.process, store.modules().capacity() / 2), address,
                                              store.locations().capacity() / 2);
  return own != store::kTableFull ? own : store.intern_location(module_of(store::kNoId, 0), 0);
}

}  // namespace stacktap::agent
