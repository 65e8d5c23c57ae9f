#pragma once

#include <vector>

#include "report/model/profile.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

/// An entry for each of the profile's files, with the text around the hottest lines of `data`'s tree and rows.
[[nodiscard]] std::vector<File> read_hot_source(const Profile& profile, const PageData& data,
                                                const SourceOptions& options);

}  // namespace stacktap::report::page
