// How the helper fails. `main` prints the message: std::invalid_argument is a wrong call, anything else a failure.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace stacktap {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void wrong_call(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::invalid_argument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void fail_with_errno(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), fmt::format(format, std::forward<Arguments>(arguments)...));
}

[[nodiscard]] inline std::string error_text(int error) { return std::generic_category().message(error); }

}  // namespace stacktap
