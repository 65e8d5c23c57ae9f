// What is said of a function that a runtime names, from the walk to the report.
#pragma once

#include <cstdint>

namespace stacktap {

enum class Language : std::uint8_t { python = 1, java };

/// Whose code a function is, where its runtime knows. Recordings hold these numbers.
enum class Origin : std::uint8_t {
  unknown,
  program,
  library,
  runtime,  ///< The runtime's own machinery, such as a stub.
};

}  // namespace stacktap
