// The views and formats, and which of them the options ask for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string_view>
#include <vector>

#include "report/analysis/request.h"
#include "report/options.h"

namespace stacktap::report {

using Writer = void(const Request& request, const ReportOptions& options, std::ostream& out);

enum class OutputKind : std::uint8_t {
  view,          ///< Text; `-o` may list several.
  limited_view,  ///< A view that takes `=N`.
  text_format,   ///< A whole file, so it stands alone.
  binary_format,
};

struct Output {
  std::string_view name;
  OutputKind kind;
  Writer* write;
  std::vector<std::string_view> extensions;
};

struct ChosenOutput {
  const Output* output = nullptr;
  std::size_t limit = SIZE_MAX;
};

/// At least one output. Throws std::invalid_argument, listing the known ones, if `options` name none.
[[nodiscard]] std::vector<ChosenOutput> choose_outputs(const ReportOptions& options);

/// Whether any of the chosen outputs has one of these names.
[[nodiscard]] bool asks_for(const ReportOptions& options, std::initializer_list<std::string_view> names);

}  // namespace stacktap::report
