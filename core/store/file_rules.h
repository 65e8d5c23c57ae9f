// How a walk gets the unwind rules that only a module's files hold.
#pragma once

#include <optional>
#include <span>

#include "core/store/store.h"

namespace stacktap::store {

/// The bytes of an `unwind::CopiedTable`, or none. nullopt until the recorder has answered. Async-signal-safe.
[[nodiscard]] inline std::optional<std::span<const std::byte>> ask_for_file_rules(const Store& store,
                                                                                  Id module) noexcept {
  constexpr std::span<const std::byte> kNoRules;
  ModuleRecord* record = store.modules().at(module);
  if (record == nullptr) return kNoRules;
  auto state = FileRules::State::not_needed;
  record->file_rules.state.compare_exchange_strong(state, FileRules::State::wanted);
  if (state != FileRules::State::answered) return std::nullopt;
  const std::size_t offset = std::atomic_ref(record->file_rules.offset).load();
  const std::size_t size = std::atomic_ref(record->file_rules.size).load();
  return offset + size <= store.file_rules().size() ? store.file_rules().subspan(offset, size) : kNoRules;
}

}  // namespace stacktap::store
