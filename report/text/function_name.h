// The parts of a demangled C++ or Rust name.
#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

inline constexpr std::string_view kAnonymous = "(anonymous namespace)::";

/// Less the compiler's ` [clone .cold]`, `.constprop.0` and the like.
[[nodiscard]] std::string_view without_clone_suffix(std::string_view name);

struct NameParts {
  bool parameters = false;
  bool template_arguments = false;
};

/// The function's scopes and own name, with the parts asked for: `app::Reader<...>::fill`. It never has the return
/// type, ABI tags, anonymous namespaces or a clone's suffix. A name of another shape stays as it is.
[[nodiscard]] std::string brief_name(std::string_view name, NameParts kept = {});

}  // namespace stacktap::report
