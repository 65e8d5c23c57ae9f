// Opens files whose paths a target or a profile chose.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "report/files/credentials.h"

namespace stacktap::report {

/// While it lives, the calling thread opens files with the rights of `user`; other threads keep theirs. It changes
/// nothing unless this process is root and `user` is somebody else.
class FileRights {
 public:
  explicit FileRights(const std::optional<Credentials>& user);
  FileRights(const FileRights&) = delete;
  FileRights& operator=(const FileRights&) = delete;
  ~FileRights();

  /// False if root could not give its rights up. Nothing may be opened then.
  [[nodiscard]] bool hold() const { return hold_; }

 private:
  std::optional<Credentials> own_;
  int dumpable_ = 0;
  bool hold_ = true;
};

/// A descriptor for reading, which the caller closes, or -1. Only a regular file is opened: opening a pipe can block,
/// and opening a device can act on it. If `root` is not empty, it is the `/` of `path` and of each link on the way.
[[nodiscard]] int open_as(const std::optional<Credentials>& user, const std::string& path,
                          const std::string& root = {});

/// The same with this process's own rights, for a directory that its user named: neither `..` nor a link leads out.
[[nodiscard]] int open_beneath(const std::string& directory, const std::string& path);

/// Who could have written what `fd` holds, and so chosen the paths in it.
[[nodiscard]] Credentials owner_of(int fd);

}  // namespace stacktap::report
