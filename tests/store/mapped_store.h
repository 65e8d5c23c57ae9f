// A store in shared memory, as the product makes it.
#pragma once

#include "core/store/store_file.h"

namespace stacktap::store {

class MappedStore : public Store {
 public:
  explicit MappedStore(std::uint32_t frames = 1U << 18U) {
    const int fd = create_store_file(settings_for({.frames = frames}));
    static_cast<Store&>(*this) = map_store(fd).value();
    close(fd);
  }
  ~MappedStore() { unmap_store(*this); }
  MappedStore(const MappedStore&) = delete;
  MappedStore& operator=(const MappedStore&) = delete;
};

}  // namespace stacktap::store
