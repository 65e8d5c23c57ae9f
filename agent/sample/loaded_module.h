// The modules of this process, found without the loader's lock. Async-signal-safe.
#pragma once

#include <link.h>

#include <array>
#include <atomic>
#include <optional>

#include "agent/sample/session.h"
#include "core/unwind/cfi.h"
#include "core/unwind/elf_module.h"

namespace stacktap::agent {

/// Filled at start-up.
struct ProgramImage {
  std::span<const Elf64_Phdr> segments;
  const link_map* map = nullptr;
  std::array<const link_map*, 4> never_unloaded{};
  decltype(store::ModuleRecord::path) path{};
};
inline constinit ProgramImage program_image;

/// A module on the calling thread's stack cannot be unloaded, but one that a guessed address points to can. So a walk
/// that guesses counts itself in, and gives up if a `dlclose` is under way; `dlclose` waits for the count to fall.
inline constinit std::atomic<int> guessing_walks = 0;
inline constinit std::atomic<int> closing_libraries = 0;

class LoadedModule final : public unwind::Memory {
 public:
  [[nodiscard]] static std::optional<LoadedModule> at(unwind::Address address) noexcept;

  /// What rule cache entries for this module must be tagged with. A library that is loaded at the address of a closed
  /// one gets another tag; a module that is never unloaded gets the session's own.
  [[nodiscard]] std::uint32_t tag(const Session& session) const noexcept;

  /// The store's id for `address`, which adds this module to the store if it is new there.
  [[nodiscard]] store::Id location_of(unwind::Address address, const Session& session,
                                      store::Id reserve = 0) const noexcept;

  [[nodiscard]] const unwind::ElfModule& elf() const noexcept { return elf_; }

  [[nodiscard]] bool has_code_at(unwind::Address address, unwind::Address size = 1) const noexcept {
    return elf_.segment_at(address, size, PF_R | PF_X) != nullptr;
  }

  [[nodiscard]] unwind::UnwindTable unwind_table() noexcept { return {*this, elf_.address_of(PT_GNU_EH_FRAME)}; }

  /// The rules that only its files hold. nullopt until the recorder has looked for them, which the first call asks for.
  [[nodiscard]] std::optional<unwind::CopiedTable> file_rules(const Session& session) const noexcept;

  bool read(unwind::Address address, unwind::Address& value) override;

 private:
  LoadedModule(const link_map* map, std::span<const Elf64_Phdr> segments) noexcept
      : map_(map), elf_{map->l_addr, segments} {}

  [[nodiscard]] store::Id id_in(const Session& session) const noexcept;
  [[nodiscard]] std::span<const std::uint8_t> build_id() const noexcept;
  [[nodiscard]] const char* path() const noexcept;
  [[nodiscard]] std::uint64_t content_hash() const noexcept;

  const link_map* map_;
  unwind::ElfModule elf_;
  unwind::Address readable_from_ = 0;  ///< The segment of the latest read.
  unwind::Address readable_size_ = 0;
};

/// The store's id for an address in no module.
[[nodiscard]] store::Id generated_code_location(unwind::Address address, const Session& session) noexcept;

}  // namespace stacktap::agent
