// Diagnostics, on stderr. Control bytes in a message are shown as text, since it may quote a target's names.
#pragma once

#include <string>
#include <string_view>

namespace stacktap {

void say(std::string_view message);

/// Shown only with `--verbose`.
void say_verbosely(std::string_view message);
void set_verbose();

/// `text` with each control byte but the newline written as `\xNN`.
[[nodiscard]] std::string printable_lines(std::string_view text);

}  // namespace stacktap
