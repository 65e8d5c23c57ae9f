// A function's name as a user types it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stacktap::report {

/// `name`, `scope::name(int)`, `file.c:name` or module`name.
class TypedFunction {
 public:
  /// A name that fits whole goes before one that only ends so.
  enum class Fit : std::uint8_t { none, ending, whole };

  explicit TypedFunction(std::string_view text);

  /// `name` is demangled.
  [[nodiscard]] Fit fit(std::string_view name) const;
  /// Whether it may be in the module, and in the source file, with these paths.
  [[nodiscard]] bool allows_module(std::string_view path) const;
  [[nodiscard]] bool allows_file(std::string_view path) const;

  [[nodiscard]] const std::string& function() const { return function_; }
  /// A part of every symbol that fits, however it is mangled. It may be empty.
  [[nodiscard]] const std::string& word() const { return word_; }

 private:
  std::string module_;
  std::string file_;
  std::string function_;
  std::string compact_;
  std::string word_;
};

/// `fill` for `app::Reader<T>::fill(int)`; empty for an operator.
[[nodiscard]] std::string last_word_of(std::string_view name);

}  // namespace stacktap::report
