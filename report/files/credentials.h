// A user whose rights a file is opened with.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace stacktap::report {

struct Credentials {
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::vector<std::uint32_t> groups;

  bool operator==(const Credentials&) const = default;

  /// May read only what everybody may. It also stands for the root of a container, who is not this machine's.
  [[nodiscard]] static Credentials nobody() { return {65534, 65534, {}}; }
};

/// Rights that go beyond neither of the two. An unknown user sets no limit.
[[nodiscard]] inline std::optional<Credentials> weaker_of(const std::optional<Credentials>& a,
                                                          const std::optional<Credentials>& b) {
  if (!a || (b && a->user == 0)) return b;
  if (!b || b->user == 0 || a->user == b->user) return a;
  return Credentials::nobody();
}

}  // namespace stacktap::report
