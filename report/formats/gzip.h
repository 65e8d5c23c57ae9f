// gzip in memory, with a guard against bombs.
#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

[[nodiscard]] bool is_gzip(std::string_view bytes);

/// The result is always within the limit of `gunzip`.
[[nodiscard]] std::string gzip(std::string_view bytes);

/// Throws std::runtime_error if `bytes` are cut or damaged, or expand to over 128 MiB plus 50 times their size.
[[nodiscard]] std::string gunzip(std::string_view bytes);

}  // namespace stacktap::report
