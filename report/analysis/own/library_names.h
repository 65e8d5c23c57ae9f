// What a function's name tells about whose it is. Each takes a `brief_name`.
#pragma once

#include <string_view>
#include <vector>

namespace stacktap::report {

/// Whether it only leads to a program's or a thread's first function.
[[nodiscard]] bool is_start_up_name(std::string_view name);

/// Whether it is the C or C++ runtime's, an allocator's or the kernel's, wherever its source is.
[[nodiscard]] bool is_runtime_name(std::string_view name);

/// Other languages use these names too, so ask only about a module in this one.
[[nodiscard]] bool is_go_standard_name(std::string_view name);
[[nodiscard]] bool is_rust_standard_name(std::string_view name);

/// Whether it is in a well-known library's namespace or package. Debug data knows better.
[[nodiscard]] bool is_library_name(std::string_view name);

/// The crates whose function it may be: `a` for `a::f`, and `a` and `b` for `<a::Type as b::Trait>::f`.
[[nodiscard]] std::vector<std::string_view> crates_of(std::string_view name);

}  // namespace stacktap::report
