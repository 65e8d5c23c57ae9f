// `perf-PID.map`, in which a runtime lists the code that it generates: `START SIZE NAME` a line, in hex.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace stacktap::report {

/// Gives a name to each address in `names` that the file covers. Of several entries for an address, the last wins.
void read_jit_map(int fd, std::map<std::uint64_t, std::string>& names);

}  // namespace stacktap::report
