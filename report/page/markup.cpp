#include "report/page/markup.h"

#include <algorithm>
#include <array>
#include <utility>

#include "report/text/printable.h"

namespace stacktap::report::page {

std::string title_of(const Run& run) { return run.command.empty() ? "Profile" : printable(run.command); }

std::string escape_markup(std::string_view text) {
  // The last two are U+FFFE and U+FFFF, which XML forbids.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kEscapes{{
      {"&", "&amp;"},
      {"<", "&lt;"},
      {">", "&gt;"},
      {"\"", "&quot;"},
      {"\xef\xbf\xbe", R"(\xef\xbf\xbe)"},
      {"\xef\xbf\xbf", R"(\xef\xbf\xbf)"},
  }};
  std::string result;
  while (!text.empty()) {
    const auto* escape = std::ranges::find_if(kEscapes, [&](const auto& each) { return text.starts_with(each.first); });
    const bool is_plain = escape == kEscapes.end();
    result += is_plain ? text.substr(0, 1) : escape->second;
    text.remove_prefix(is_plain ? 1 : escape->first.size());
  }
  return result;
}

}  // namespace stacktap::report::page
