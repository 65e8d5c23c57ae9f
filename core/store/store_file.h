// The sealed memfd that holds a store.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <optional>

#include "core/store/store.h"

namespace stacktap::store {

/// With these no process can make another's mapping fault.
inline constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

[[nodiscard]] constexpr std::uint64_t nanoseconds_of(const timespec& time) noexcept {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

/// Settings for a profile that starts now, on this machine.
[[nodiscard]] inline Settings settings_for(const Plan& plan) noexcept {
  Settings settings{.magic = kMagic, .plan = plan};
  timespec time{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &time);
  settings.tick = nanoseconds_of(time);
  clock_gettime(CLOCK_MONOTONIC, &time);
  settings.start_time = nanoseconds_of(time);
  const auto cpus = static_cast<std::uint32_t>(std::max(sysconf(_SC_NPROCESSORS_CONF), 1L));
  settings.timeline_rings = std::min(std::bit_ceil(cpus), Store::kMostTimelineRings);
  if (getrandom(&settings.secret, sizeof settings.secret, GRND_INSECURE) < 0) settings.magic = 0;
  return settings;
}

/// Returns the descriptor of a new store, or -1 with errno set.
[[nodiscard]] inline int create_store_file(const Settings& settings) noexcept {
  const std::size_t size = Store::size_for(settings);
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < size) {
    errno = EFBIG;  // ftruncate would say the same, with a SIGXFSZ.
    return -1;
  }
  const int fd = memfd_create("stacktap-store", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return -1;
  const std::uint32_t paused = settings.plan.starts_paused ? 1 : 0;
  if (ftruncate(fd, static_cast<off_t>(size)) == 0 && pwrite(fd, &settings, sizeof settings, 0) == sizeof settings &&
      pwrite(fd, &paused, sizeof paused, offsetof(Header, paused)) == sizeof paused &&
      fcntl(fd, F_ADD_SEALS, kSeals) == 0) {
    return fd;
  }
  close(fd);
  return -1;
}

inline void unmap_store(const Store& store) noexcept { munmap(store.memory().data(), store.memory().size()); }

/// Maps the store in `fd`; nullopt if that is not a sealed store of this version, or there is no address space.
[[nodiscard]] inline std::optional<Store> map_store(int fd) noexcept {
  struct stat file {};
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(fd, &file) != 0) return std::nullopt;
  const auto size = static_cast<std::size_t>(file.st_size);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) return std::nullopt;
  madvise(memory, size, MADV_DONTDUMP);
  auto store = Store::open({static_cast<std::byte*>(memory), size});
  if (!store) munmap(memory, size);
  return store;
}

}  // namespace stacktap::store
