// Reads the file actions of a `posix_spawn`.
#pragma once

#include <spawn.h>

#include <cstdint>
#include <span>

namespace stacktap::agent {

/// `struct __spawn_action`, as far as it changes the directory.
struct SpawnAction {
  enum class Kind : std::uint32_t { change_directory = 3, change_to_descriptor = 4 };
  Kind kind;
  union {
    const char* path;
    int descriptor;
  };
  std::uint64_t rest[2];
};

[[nodiscard]] inline std::span<const SpawnAction> actions_in(const posix_spawn_file_actions_t* actions) noexcept {
  if (actions == nullptr) return {};
  return {reinterpret_cast<const SpawnAction*>(actions->__actions), static_cast<std::size_t>(actions->__used)};
}

}  // namespace stacktap::agent
