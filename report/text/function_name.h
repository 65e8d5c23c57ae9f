// The parts of a demangled C++ or Rust name.
#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

inline constexpr std::string_view kAnonymous = "(anonymous namespace)::";

/// Starts the ending of a function whose code the linker folded with that of others.
inline constexpr std::string_view kSharesCode = " [shares code with ";

[[nodiscard]] bool is_word_byte(char byte);

/// Less the compiler's ` [clone .cold]`, `.constprop.0` and the like.
[[nodiscard]] std::string_view without_clone_suffix(std::string_view name);

struct NameParts {
  bool parameters = false;
  bool template_arguments = false;
};

/// The function's scopes and own name, with the parts asked for: `app::Reader<...>::fill`. It never has the return
/// type, ABI tags, anonymous namespaces or a clone's suffix. A name of another shape stays as it is.
[[nodiscard]] std::string brief_name(std::string_view name, NameParts kept = {});

/// The brief name with no template arguments, which all instances share: `app::Reader::fill`.
[[nodiscard]] std::string template_name(std::string_view name);

/// What the caller's source calls it: `std::list::push_back`, and `memcpy` for its stub or for glibc's variant of it.
[[nodiscard]] std::string plain_name(std::string_view name);

/// With an ellipsis inside each outermost pair of brackets that holds more than `most` bytes. Brackets that say whose
/// function it is stay: Rust's `<Type as Trait>::f`, and Go's `main.(*T).f`.
[[nodiscard]] std::string elide_brackets(std::string_view name, char open, char close, std::size_t most);

[[nodiscard]] std::string without_all(std::string_view name, std::string_view part);

/// The parts of Rust's `<type as trait>rest` or `<type>rest`.
struct QualifiedName {
  std::string_view type;  ///< Empty for a name of another shape.
  std::string_view trait;
  std::string_view rest;
};
[[nodiscard]] QualifiedName split_subject(std::string_view name);

}  // namespace stacktap::report
