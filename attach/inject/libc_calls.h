// glibc's functions in a target, for scripts.
#pragma once

#include <functional>
#include <map>

#include "attach/inject/script.h"
#include "record/system/errors.h"

namespace stacktap {

class LibcCalls {
 public:
  explicit LibcCalls(RemoteProcess& process) : libc_(process.required_libc()) {}

  [[nodiscard]] Address operator[](std::string_view name) const {
    const Address address = libc_.address_of(name);
    if (address == 0) fail("its glibc lacks {}", name);
    return address;
  }

  [[nodiscard]] bool has(std::string_view name) const { return libc_.address_of(name) != 0; }

  /// Before 2.34, `dlopen` is in libdl, which may not be loaded. libc has a private one, which leaves `dlerror` alone.
  [[nodiscard]] bool has_dlopen() const { return has("dlopen"); }

  /// Puts steps around those that `add` adds, so that the thread's `errno` and pending `dlerror` come through.
  void keeping_errors(Script& script, const std::function<void()>& add) const {
    // Both are thread-local in libc, so the distance between their symbols is the same in every thread.
    const Address to_dlerror = has_dlopen() ? (*this)["__libc_dlerror_result"] - (*this)["errno"] : 0;
    const Address saved_errno = script.add_data("");
    const Address saved_dlerror = script.add_data("");
    const Address null = script.add_data("");
    // `bcopy` takes the source first. Unlike `memcpy` it is exported as itself, and not as a chooser.
    const auto copy = [&](Address from, Address to, Address size, Address from_errno) {
      const Script::StepId locate = script.add_call((*this)["__errno_location"]);
      const Script::StepId step = script.add_call((*this)["bcopy"], {from, to, size});
      script.send_result(locate, script.address_of_argument(step, from == 0 ? 0 : 1), from_errno);
    };
    copy(0, saved_errno, sizeof(int), 0);
    if (has_dlopen()) {
      copy(0, saved_dlerror, sizeof(Address), to_dlerror);
      copy(null, 0, sizeof(Address), to_dlerror);
    }
    add();
    if (has_dlopen()) copy(saved_dlerror, 0, sizeof(Address), to_dlerror);
    copy(saved_errno, 0, sizeof(int), 0);
  }

 private:
  RemoteModule& libc_;
};

}  // namespace stacktap
