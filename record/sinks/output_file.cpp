#include "record/sinks/output_file.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <filesystem>
#include <optional>
#include <random>

#include "record/system/errors.h"

namespace stacktap {
namespace {

using Path = std::filesystem::path;

struct stat status_of(const Fd& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return status;
}

/// In a user namespace, the machine's root is known only as the owner of `/`.
bool is_trusted_owner(uid_t user) {
  return user == geteuid() || user == 0 || user == status_of(Fd::open("/", O_PATH)).st_uid;
}

/// The kernel makes those links, and their text need not be a path.
bool is_in_procfs(const Fd& link) {
  struct statfs system {};
  return fstatfs(link.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

Fd open_in(const Fd& directory, const Path& name, int flags) {
  return Fd(openat(directory.get(), name.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666));
}

/// A name in an open directory, so that nobody can swap a part of the path after it was checked.
class Place {
 public:
  explicit Place(std::string file) : file_(std::move(file)) { move_to(Fd::open(".", O_PATH), file_); }

  /// Moves on to what the name leads to, and returns the status of that if it exists.
  std::optional<struct stat> follow_links() {
    for (;;) {
      const Fd entry = open(O_PATH | O_NOFOLLOW);
      if (!entry && errno == ENOENT) return std::nullopt;
      if (!entry) give_up();
      const struct stat status = status_of(entry);
      if (!S_ISLNK(status.st_mode) || is_in_procfs(entry)) return status;
      if (!is_trusted_owner(status.st_uid)) refuse(name_, "a symbolic link", status);
      move_to(directory_, read_link(entry));
    }
  }

  [[nodiscard]] Fd open(int flags) const { return open_in(directory_, name_, flags); }
  [[nodiscard]] bool allows(int use) const { return faccessat(directory_.get(), name_.c_str(), use, 0) == 0; }
  void remove() const { unlinkat(directory_.get(), name_.c_str(), 0); }

  /// Writes a new file beside this one, and calls `publish(directory, its name, this name)`. Empty, with errno set, if
  /// the file cannot be made or that fails.
  template <class Publish>
  Fd write_beside(std::string_view bytes, const std::optional<mode_t>& mode, Publish publish) const {
    const std::string temporary = fmt::format(".stacktap-{:08x}.tmp", std::random_device()());
    Fd file = open_in(directory_, temporary, O_RDWR | O_CREAT | O_EXCL);
    if (!file) return file;
    if (mode) fchmod(file.get(), *mode);
    const bool published = file.write_all(bytes) && publish(directory_.get(), temporary.c_str(), name_.c_str());
    const int error = errno;
    unlinkat(directory_.get(), temporary.c_str(), 0);
    if (!published) file = {};
    errno = error;
    return file;
  }

  [[noreturn]] void give_up() const { fail_with_errno("cannot write {}", file_); }
  [[noreturn]] void refuse(const Path& name, std::string_view kind, const struct stat& status) const {
    fail("cannot write {}: {} is {} of another user (uid {})", file_, name.string(), kind, status.st_uid);
  }
  [[nodiscard]] const Path& name() const { return name_; }

 private:
  Path read_link(const Fd& link) {
    constexpr int kMostLinks = 40;  // As in the kernel.
    std::string text(PATH_MAX, '\0');
    errno = ELOOP;
    const ssize_t size = ++links_ > kMostLinks ? -1 : readlinkat(link.get(), "", text.data(), text.size());
    if (size < 0) give_up();
    return text.substr(0, static_cast<std::size_t>(size));
  }

  Fd follow_directory_link(const Fd& from, const Path& name) {
    const Fd link = open_in(from, name, O_PATH | O_NOFOLLOW);
    const struct stat status = status_of(link);
    if (!S_ISLNK(status.st_mode)) return errno = ENOTDIR, Fd();
    if (is_in_procfs(link)) return open_in(from, name, O_PATH | O_DIRECTORY);
    Fd directory = open_directory(from, read_link(link));
    if (!is_trusted_owner(status.st_uid) && status_of(directory).st_uid != status.st_uid)
      refuse(name, "a symbolic link", status);
    return directory;
  }

  Fd open_directory(const Fd& from, const Path& path) {
    Fd directory(fcntl(from.get(), F_DUPFD_CLOEXEC, 0));
    for (const Path& name : path) {
      if (name.empty()) continue;
      Fd next = open_in(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
      if (!next && errno == ENOTDIR) next = follow_directory_link(directory, name);
      if (!next) give_up();
      directory = std::move(next);
    }
    return directory;
  }

  void move_to(const Fd& from, const Path& path) {
    directory_ = open_directory(from, path.parent_path());
    name_ = path.has_filename() ? path.filename() : ".";
  }

  std::string file_;
  Fd directory_;
  Path name_;
  int links_ = 0;
};

}  // namespace

Fd open_if_stream(const std::string& file) {
  Place place(file);
  const auto status = place.follow_links();
  if (!status || S_ISREG(status->st_mode)) {
    const bool works =
        status ? place.allows(W_OK) : static_cast<bool>(place.write_beside("", {}, [](auto...) { return true; }));
    if (!works) place.give_up();
    return {};
  }
  if (S_ISFIFO(status->st_mode) && !is_trusted_owner(status->st_uid)) place.refuse(place.name(), "a pipe", *status);
  Fd stream = place.open(O_WRONLY | O_APPEND | (S_ISLNK(status->st_mode) ? 0 : O_NOFOLLOW));
  if (!stream) place.give_up();
  return stream;
}

Fd replace_file(const std::string& file, std::string_view bytes) {
  Place place(file);
  const auto old = place.follow_links();
  if (old && !S_ISREG(old->st_mode)) fail("cannot write {}: it is not a regular file", file);
  std::optional<mode_t> mode;
  if (old && old->st_uid == geteuid()) mode = old->st_mode & 0777U;
  const auto rename = [](int directory, const char* from, const char* to) {
    return renameat(directory, from, directory, to) == 0;
  };
  if (Fd renamed = place.write_beside(bytes, mode, rename)) return renamed;

  // The directory is closed to this user, or the file is a mount point. A second name may be one that was planted.
  const int error = errno;
  const bool is_fixed = error == EACCES || error == EPERM || error == EROFS || error == EBUSY;
  const bool is_readable = place.allows(R_OK);
  Fd direct = is_fixed ? place.open((is_readable ? O_RDWR : O_WRONLY) | O_NOFOLLOW | O_NONBLOCK) : Fd();
  if (!direct || status_of(direct).st_nlink != 1) errno = error, place.give_up();
  if (ftruncate(direct.get(), 0) != 0 || !direct.write_all(bytes)) place.give_up();
  return is_readable ? std::move(direct) : Fd();
}

Fd create_file(const std::string& file, std::string_view bytes) {
  const Place place(file);
  if (place.open(O_PATH | O_NOFOLLOW)) return {};
  // NFS has only the second way, and FAT only the first.
  Fd created = place.write_beside(bytes, {}, [](int directory, const char* from, const char* to) {
    return renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0 ||
           linkat(directory, from, directory, to, 0) == 0;
  });
  if (!created && errno != EEXIST) place.give_up();
  return created;
}

void remove_file(const std::string& file) { Place(file).remove(); }

}  // namespace stacktap
