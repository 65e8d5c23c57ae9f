// Keeps the store's mapping from counting against the limits that the program sets itself.
#pragma once

#include <sys/resource.h>

#include <optional>

namespace stacktap::agent {

/// For its lifetime the limit on address space is the one that the program set, so that an `exec` keeps that.
class ProgramAddressLimit {
 public:
  explicit ProgramAddressLimit(bool replaces_process) noexcept;
  ~ProgramAddressLimit();
  ProgramAddressLimit(const ProgramAddressLimit&) = delete;
  ProgramAddressLimit& operator=(const ProgramAddressLimit&) = delete;

 private:
  std::optional<rlimit> widened_;
};

}  // namespace stacktap::agent
