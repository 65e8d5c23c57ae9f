// What a preloaded agent does when the program starts.
#pragma once

namespace stacktap::agent {

/// Joins the profile that the environment names, starts one for `STACKTAP`, or idles. Later calls do nothing.
void start_once() noexcept;

}  // namespace stacktap::agent
