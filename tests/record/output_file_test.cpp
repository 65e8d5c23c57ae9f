// Writing where another user has been first.
#include "record/sinks/output_file.h"

#include <sys/stat.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "record/sinks/file_series.h"
#include "record/sinks/output.h"
#include "tests/report/profile_builder.h"
#include "tests/support/process.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

constexpr uid_t kOtherUser = 61002;

struct stat status_of(const std::string& file) {
  struct stat status {};
  REQUIRE(lstat(file.c_str(), &status) == 0);
  return status;
}

void plant_link(const std::string& to, const std::string& link) {
  std::filesystem::create_symlink(to, link);
  REQUIRE(lchown(link.c_str(), kOtherUser, kOtherUser) == 0);
}

TEST_CASE("a file is replaced whole, also behind one's own link, and keeps its permissions alone") {
  const Scratch scratch;
  const std::string file = scratch / "report";
  std::ofstream(file) << "old";
  chmod(file.c_str(), 06740);
  std::filesystem::create_symlink("report", scratch / "link");
  const Fd reader = Fd::open(file);
  replace_file(scratch / GENERATE("report", "link"), "new");
  CHECK(reader.read_all() == "old");
  CHECK(read_file(file) == "new");
  CHECK((status_of(file).st_mode & 07777U) == 0740);
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path()), {}) == 2);
}

TEST_CASE("nothing of another user's file goes to the one that replaces it") {
  SKIP_UNLESS(geteuid() == 0, "only root can make another user's file");
  const Scratch scratch;
  const std::string file = scratch / "report";
  std::ofstream(file) << "old";
  REQUIRE(chown(file.c_str(), kOtherUser, kOtherUser) == 0);
  chmod(file.c_str(), 06777);
  replace_file(file, "new");
  replace_file(scratch / "fresh", "new");
  CHECK(status_of(file).st_mode == status_of(scratch / "fresh").st_mode);
  CHECK(status_of(file).st_uid == 0);
}

TEST_CASE("another user's link leads nowhere but to that user's own directory") {
  SKIP_UNLESS(geteuid() == 0, "only root can make another user's link");
  const Scratch scratch;
  const Scratch guarded;
  std::ofstream(guarded / "precious") << "old";
  plant_link(guarded / "precious", scratch / "to-file");
  plant_link(guarded / "new", scratch / "dangling");
  plant_link(guarded.path(), scratch / "to-directory");
  std::filesystem::create_symlink("to-file", scratch / "own");
  for (const char* name : {"to-file", "dangling", "to-directory/precious", "own"}) {
    CHECK_THROWS_WITH(check_output_file(scratch / name), Catch::Contains("symbolic link of another user"));
    CHECK_THROWS_WITH(replace_file(scratch / name, "new"), Catch::Contains("symbolic link of another user"));
  }
  CHECK_FALSE(create_file(scratch / "dangling", "new"));
  CHECK_THROWS(remove_file(scratch / "to-directory/precious"));
  CHECK(read_file(guarded / "precious") == "old");
  CHECK_FALSE(std::filesystem::exists(guarded / "new"));

  REQUIRE(chown(guarded.path().c_str(), kOtherUser, kOtherUser) == 0);
  replace_file(scratch / "to-directory/new", "new");
  CHECK(read_file(guarded / "new") == "new");
}

TEST_CASE("a link or a pipe that is planted after the start gets nothing") {
  SKIP_UNLESS(geteuid() == 0, "only root can make another user's link");
  const Scratch scratch;
  const Output single({.file = scratch / "one.json"}, -1);
  FileSeries latest({.file = scratch / "latest.json"}, 1);
  FileSeries numbered({.file = scratch / "%n.json"}, 0);
  for (const char* name : {"one.json", "latest.json", "000001.json"}) plant_link(scratch / "victim", scratch / name);

  const report::Profile profile = report::testing::typical_profile();
  CHECK_THROWS(single.write(profile));
  CHECK(latest.write(profile).empty());
  CHECK_THAT(latest.trouble(), Catch::Contains("another user"));
  CHECK(numbered.write(profile) == scratch / "000001-2.json");
  CHECK_FALSE(std::filesystem::exists(scratch / "victim"));

  const std::string pipe = scratch / "pipe";
  REQUIRE((mkfifo(pipe.c_str(), 0666) == 0 && chown(pipe.c_str(), kOtherUser, kOtherUser) == 0));
  CHECK_THROWS_WITH(check_output_file(pipe), Catch::Contains("pipe of another user"));
  CHECK_THROWS_WITH(replace_file(pipe, "new"), Catch::Contains("not a regular file"));
}

TEST_CASE("streams are opened, and a check leaves no file") {
  const Scratch scratch;
  CHECK(open_if_stream("/dev/null"));
  CHECK(open_if_stream("/dev/stderr"));
  CHECK_FALSE(open_if_stream(scratch / "new"));
  CHECK(std::filesystem::is_empty(scratch.path()));
  std::filesystem::create_symlink("loop", scratch / "loop");
  for (const char* name : {"loop", "loop/file", "missing/file", ""}) CHECK_THROWS(open_if_stream(scratch / name));
}

}  // namespace
}  // namespace stacktap::test
