// What binutils say of the functions in an x86-64 shared library.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stacktap::test {

/// A call, or a jump out of a function.
struct Transfer {
  enum class Kind : std::uint8_t {
    direct,    ///< To the function at `address`.
    external,  ///< Through the PLT, the GOT or a global pointer, which `name` names.
    indirect,  ///< Through any other pointer.
  };
  Kind kind = Kind::indirect;
  std::uint64_t address = 0;
  std::string name;
  std::size_t stack_below = 0;  ///< The caller's frame. 0 for a jump, which leaves none.
};

struct Function {
  std::string name;
  std::optional<std::size_t> frame;  ///< At its largest, with the return address; nullopt if that is not constant.
  std::vector<Transfer> transfers;
  std::vector<long> system_calls;  ///< -1 for one whose number cannot be read off the code.
};

/// By address.
[[nodiscard]] std::map<std::uint64_t, Function> disassemble(const std::string& library);

/// The lines of `text`, each split at white space.
[[nodiscard]] std::vector<std::vector<std::string>> words_by_line(const std::string& text);

}  // namespace stacktap::test
