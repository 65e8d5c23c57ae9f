#include "report/imports/mangled_names.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "report/text/demangle.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::string_view kAnyHash = "0123456789abcdef";

/// Rust's older scheme ends a path in `::h` and a hash, which LLVM may follow with `.llvm.` and a number.
std::string_view without_rust_hash(std::string_view name) {
  const std::string_view path = name.substr(0, std::min(name.find(".llvm."), name.find(" (.llvm.")));
  const std::size_t hash = path.rfind("::h");
  const bool has_hash = hash != kNowhere && path.size() - hash == kAnyHash.size() + 3 && is_hex(path.substr(hash + 3));
  return has_hash ? path.substr(0, hash) : name;
}

/// A C++ demangler takes such a symbol apart, but leaves its hash and escapes. Put together again, it can be read.
std::string finish_rust_name(std::string_view name) {
  const std::string_view path = without_rust_hash(name);
  if (!contains(path, "$LT$") && !contains(path, "$u7b$") && (path == name || !contains(path, "$")))
    return std::string(path);
  std::string symbol = "_ZN";
  for (std::size_t start = 0, end = 0; end != kNowhere; start = end + 2) {
    end = path.find("::", start);
    const std::string_view part = path.substr(start, end - start);
    symbol += fmt::format("{}{}", part.size(), part);
  }
  symbol += fmt::format("17h{}E", kAnyHash);
  const std::string readable = demangle(symbol);
  return readable == symbol || readable.ends_with(kAnyHash) ? std::string(path) : readable;
}

struct Demangled {
  std::string whole;
  std::string without_parameters;
};

Demangled demangle_frame(std::string_view frame) {
  const std::size_t start = frame.find('`') + 1;
  const std::size_t end = std::min({frame.find('@', start), frame.find("+0x", start), frame.find("_[", start)});
  std::string_view symbol = frame.substr(start, end - start);
  const auto in_frame = [&](std::string_view name) {
    return fmt::format("{}{}{}", frame.substr(0, start), name, end == kNowhere ? "" : frame.substr(end));
  };
  // macOS puts an underscore before every symbol.
  const std::string_view bare = symbol.starts_with("__") ? symbol.substr(1) : symbol;
  if (const std::string whole = demangle(bare); whole != bare) {
    // Only a C++ name has parameters, and a return type to go with them.
    const bool is_cxx = bare.starts_with("_Z") && contains(whole, "(") && !contains(bare, "17h");
    return {in_frame(whole), in_frame(is_cxx ? brief_name(whole, {.template_arguments = true}) : whole)};
  }
  const std::string name = in_frame(finish_rust_name(symbol));
  return {name, name};
}

}  // namespace

void demangle_names(Profile& profile) {
  std::vector<std::pair<Function*, Demangled>> changed;
  std::map<std::string, std::set<std::string>> overloads;
  for (Function& function : profile.functions) {
    Demangled names = demangle_frame(function.name);
    if (names.whole == function.name) continue;
    overloads[names.without_parameters].emplace(without_clone_suffix(names.whole));
    changed.emplace_back(&function, std::move(names));
  }
  for (auto& [function, names] : changed)
    function->name = std::move(overloads[names.without_parameters].size() > 1 ? names.whole : names.without_parameters);
}

}  // namespace stacktap::report
