// What to say after a typo.
#pragma once

#include <string>
#include <string_view>

#include "core/base/nearest_word.h"

namespace stacktap::report {

/// ` Did you mean 'flat'?`, to follow a sentence; empty if none of `words` is near.
template <class Words>
[[nodiscard]] std::string did_you_mean(std::string_view typed, const Words& words) {
  const std::string nearest(nearest_word(typed, words));
  return nearest.empty() ? "" : " Did you mean '" + nearest + "'?";
}

}  // namespace stacktap::report
