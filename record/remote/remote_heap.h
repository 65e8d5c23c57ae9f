// Another process's memory, as a `runtimes::python::Heap`.
#pragma once

#include <map>

#include "record/remote/remote_process.h"

namespace stacktap {

/// It reads each page once, so make one for each look at the process.
class RemoteHeap {
 public:
  explicit RemoteHeap(const Fd& file) : memory_(file) {}

  [[nodiscard]] const std::uint8_t* probed(Address address, std::size_t size) {
    const auto [part, is_new] = parts_.try_emplace({address, size}, size);
    if (is_new && !memory_.read_bytes(address, part->second.data(), size)) part->second.clear();
    return part->second.empty() ? nullptr : part->second.data();
  }
  [[nodiscard]] const std::uint8_t* held(Address address, std::size_t size) { return probed(address, size); }

 private:
  RemoteMemory memory_;
  std::map<std::pair<Address, std::size_t>, std::vector<std::uint8_t>> parts_;
};

}  // namespace stacktap
