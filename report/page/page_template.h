#pragma once

#include <string_view>

namespace stacktap::report::page {

/// web/page.html with its style and script in place. embed.cmake defines it.
extern const std::string_view kPageTemplate;

}  // namespace stacktap::report::page
