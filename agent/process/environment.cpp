#include "agent/process/environment.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

#include "agent/glibc/glibc.h"
#include "core/protocol/preload_environment.h"

namespace stacktap::agent {

void remove_variable(std::string_view name, char** environment) noexcept {
  char** kept = environment;
  char** entry = environment;
  for (; *entry != nullptr; ++entry) {
    if (!is_variable(*entry, name)) *kept++ = *entry;
  }
  std::fill(kept, entry, nullptr);
}

bool remove_list_item(std::string_view name, std::string_view ending, char** environment) noexcept {
  char* const value = value_in(environment, name);
  if (value == nullptr) return false;
  char* const end = value + std::string_view(value).size();
  const auto is_separator = [](char letter) { return letter == ':' || letter == ' '; };
  for (char *first = value, *last = nullptr; first < end; first = last + 1) {
    last = std::find_if(first, end, is_separator);
    if (!std::string_view(first, last).ends_with(ending)) continue;
    if (first == value && last == end) {
      remove_variable(name, environment);
    } else {
      std::fill(last == end ? first - 1 : std::copy(last + 1, end, first), end, '\0');
    }
    return true;
  }
  return false;
}

void fill_gap_after_environment() noexcept {
  const auto* first_frame = reinterpret_cast<const Address*>(glibc.first_frame);  // argc, then the arguments.
  if (reinterpret_cast<const Address*>(environ) != first_frame + *first_frame + 2) return;
  char** end = environ;
  while (*end != nullptr) ++end;
  for (auto* gap = reinterpret_cast<Address*>(end + 1); gap[0] == 0 && gap[1] == 0; gap += 2) gap[0] = AT_IGNORE;
}

}  // namespace stacktap::agent
