// Builds the environment that brings the agent into a new program. Async-signal-safe, since `exec` is.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace stacktap {

/// A list in a variable, to whose front an item is added. It reads `NAME=item` if the variable was not set, and
/// `NAME=item:old` if it was, so the agent can put back exactly what was there.
inline constexpr std::string_view kPreloadVariable = "LD_PRELOAD";
inline constexpr std::string_view kAsanVariable = "ASAN_OPTIONS";
/// AddressSanitizer refuses to start behind a preloaded library without this.
inline constexpr std::string_view kAsanOption = "verify_asan_link_order=0";

[[nodiscard]] constexpr bool is_variable(std::string_view entry, std::string_view name) noexcept {
  return entry.starts_with(name) && entry.size() > name.size() && entry[name.size()] == '=';
}

/// The value of `name` in `environment`, which may be null; null if it is not set. Not `getenv`: bash has its own.
[[nodiscard]] constexpr char* value_in(char* const* environment, std::string_view name) noexcept {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (is_variable(*environment, name)) return *environment + name.size() + 1;
  }
  return nullptr;
}

class PreloadEnvironment {
 public:
  /// `ticket` is a whole `NAME=value`. All three must outlive the result of `build`.
  PreloadEnvironment(char* const* original, std::string_view library, const char* ticket) noexcept
      : original_(original), ticket_(ticket), lists_{{{kPreloadVariable, library}, {kAsanVariable, kAsanOption}}} {
    while (original != nullptr && original[count_] != nullptr) ++count_;
  }

  /// How many bytes `build` needs.
  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t bytes = pointer_count() * sizeof(char*);
    for (const List& list : lists_) {
      const char* old = value_in(original_, list.name);
      bytes += list.name.size() + list.item.size() + std::string_view(old != nullptr ? old : "").size() + 3;
    }
    return bytes;
  }

  /// `memory` is aligned for pointers. The variables keep their order.
  [[nodiscard]] char** build(void* memory) const noexcept {
    char** const entries = static_cast<char**>(memory);
    char** end = std::copy_n(original_, count_, entries);
    char* text = reinterpret_cast<char*>(entries + pointer_count());
    const auto append = [&text](std::string_view more) { text = std::copy(more.begin(), more.end(), text); };
    for (const List& list : lists_) {
      char** entry = std::find_if(entries, end, [&](const char* known) { return is_variable(known, list.name); });
      const char* old = entry == end ? nullptr : *entry + list.name.size() + 1;
      if (entry == end) ++end;
      *entry = text;
      for (const std::string_view part : {list.name, std::string_view("="), list.item}) append(part);
      if (old != nullptr) append(":"), append(old);
      *text++ = '\0';
    }
    *end++ = const_cast<char*>(ticket_);
    // The agent can hide the removal of an even number of variables.
    if ((end - entries - static_cast<std::ptrdiff_t>(count_)) % 2 != 0) *end++ = const_cast<char*>(ticket_);
    *end = nullptr;
    return entries;
  }

 private:
  struct List {
    std::string_view name;
    std::string_view item;
  };

  [[nodiscard]] std::size_t pointer_count() const noexcept { return count_ + lists_.size() + 3; }

  char* const* original_;
  const char* ticket_;
  std::array<List, 2> lists_;
  std::size_t count_ = 0;
};

}  // namespace stacktap
