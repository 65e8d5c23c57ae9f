#include "report/diff/stable_names.h"

#include <algorithm>
#include <set>

#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

std::string_view without_compiler_suffixes(std::string_view name) {
  for (const std::string_view suffix :
       {" [clone .", " (.llvm.", ".llvm.", ".isra.", ".constprop.", ".part.", ".lto_priv."}) {
    const std::size_t start = name.find(suffix);
    if (start == 0 || start == std::string_view::npos) continue;
    // Go has packages and types of such names.
    const std::string_view rest = name.substr(start + suffix.size());
    if (suffix.starts_with(' ') || (!rest.empty() && is_digit(rest.front()))) name = name.substr(0, start);
  }
  constexpr std::size_t kHashDigits = 16;
  const std::size_t hash = name.rfind("::h");
  const bool has_hash =
      hash != std::string_view::npos && name.size() - hash - 3 == kHashDigits && is_hex(name.substr(hash + 3));
  return has_hash ? name.substr(0, hash) : name;
}

}  // namespace

void stabilize_names(Profile& profile, const Profile& other) {
  std::set<std::string_view> other_builds;
  for (const Module& module : other.modules) other_builds.insert(module.build_id);
  for (Function& function : profile.functions) {
    if (function.named) {
      function.name.resize(without_compiler_suffixes(function.name).size());
    } else if (function.module != kNone && without_offset(function.name) != function.name) {
      const std::string& build = profile.modules[function.module].build_id;
      if (build.empty() || !other_builds.contains(build)) function.name = "[unnamed]";
    }
  }
}

}  // namespace stacktap::report
