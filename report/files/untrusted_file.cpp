#include "report/files/untrusted_file.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

namespace stacktap::report {
namespace {

constexpr std::uint32_t kNoId = ~0U;  // setfsuid refuses it, and so only returns the current id.

Credentials current_credentials() {
  Credentials own{static_cast<std::uint32_t>(setfsuid(kNoId)), static_cast<std::uint32_t>(setfsgid(kNoId))};
  own.groups.resize(std::max(getgroups(0, nullptr), 0));
  own.groups.resize(std::max(getgroups(static_cast<int>(own.groups.size()), own.groups.data()), 0));
  return own;
}

/// With a file system id other than 0, the kernel also takes away the capabilities that override permissions.
bool take_on(const Credentials& user) {
  // glibc's setgroups would change every thread.
  const bool has_groups = syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0;
  setfsgid(user.group);
  setfsuid(user.user);
  const Credentials now = current_credentials();
  return now.user == user.user && now.group == user.group && (has_groups || now.groups.empty());
}

/// Takes an O_PATH descriptor, so that the file that is checked is the one that is opened.
int reopen_if_regular(int place) {
  if (place < 0) return -1;
  struct stat file {};
  const bool is_regular = fstat(place, &file) == 0 && S_ISREG(file.st_mode);
  const std::string path = "/proc/self/fd/" + std::to_string(place);
  const int fd = is_regular ? open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  close(place);
  return fd;
}

int find_from(int directory, const std::string& path, std::uint64_t resolve) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
  return static_cast<int>(syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how));
}

}  // namespace

FileRights::FileRights(const std::optional<Credentials>& user) {
  if (!user || user->user == 0 || geteuid() != 0) return;
  own_ = current_credentials();
  dumpable_ = prctl(PR_GET_DUMPABLE);
  hold_ = take_on(*user);
}

FileRights::~FileRights() {
  if (!own_) return;
  take_on(*own_);
  prctl(PR_SET_DUMPABLE, dumpable_);  // The kernel resets it at each change of ids.
}

int open_as(const std::optional<Credentials>& user, const std::string& path, const std::string& root) {
  // Before the rights go: /proc/PID/root of a daemon that changed its user is closed to that user.
  const int top = root.empty() ? AT_FDCWD : open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (top == -1) return -1;
  int fd = -1;
  if (const FileRights rights(user); rights.hold()) {
    int place = root.empty() ? open(path.c_str(), O_PATH | O_CLOEXEC) : find_from(top, path, RESOLVE_IN_ROOT);
    // Before Linux 5.6 a link may lead out of `root`, but only to what the user may read.
    if (place < 0 && errno == ENOSYS) place = openat(top, ("./" + path).c_str(), O_PATH | O_CLOEXEC);
    fd = reopen_if_regular(place);
  }
  if (top >= 0) close(top);
  return fd;
}

int open_beneath(const std::string& directory, const std::string& path) {
  const int top = open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (top < 0) return -1;
  const int fd = reopen_if_regular(find_from(top, path, RESOLVE_BENEATH));
  close(top);
  return fd;
}

Credentials owner_of(int fd) {
  struct stat file {};
  if (fstat(fd, &file) != 0) return Credentials::nobody();
  Credentials owner{file.st_uid, Credentials::nobody().group};
  if (geteuid() != 0 || owner.user == 0) return owner;  // Then no groups are ever taken on.
  if (const passwd* account = getpwuid(owner.user)) {
    int count = NGROUPS_MAX;
    owner.group = account->pw_gid;
    owner.groups.resize(count);
    owner.groups.resize(std::max(getgrouplist(account->pw_name, owner.group, owner.groups.data(), &count), 0));
  }
  return owner;
}

}  // namespace stacktap::report
