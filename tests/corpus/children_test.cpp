// Children that the agent cannot enter, and the ways to start one.
#include <elf.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "core/arch/native/platform.h"
#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

/// Returns the report's notes, having checked that `command` does in `directory` what it does unprofiled.
std::string notes_on_unharmed(const std::string& command, const Scratch& directory) {
  const Arguments shell{"sh", "-c", command + "; exit $?"};
  const Launch launch{.directory = directory.path(), .user = User::unprivileged};
  const Outcome plain = run(shell, launch);
  const Outcome profiled = stacktap(Arguments{"run", "-f", "tree.json", "--"} + shell, launch);
  REQUIRE(!plain.out.empty());
  CHECK(profiled.out == plain.out);
  CHECK(profiled.status == plain.status);
  CHECK_THAT(profiled.err, !Contains("ld.so"));
  return JsonReport(read_file(directory / "tree.json")).notes;
}

/// As glibc was laid out before 2.34. The loader prints "preload" or "alone".
void install_glibc(const Scratch& directory, const std::string& version) {
  fs::create_directory(directory / "lib");
  for (const char* name : {"lib/ld.so", "lib/libc.so.6"}) {
    fs::copy(target("libcorpus_glibc_" + version + ".so"), directory / name);
  }
  for (const char* name : {kGlibcLoader.data(), "ld-musl-x86_64.so.1", "ld-musl-aarch64.so.1"})
    fs::create_symlink("lib/ld.so", directory / name);
}

TEST_CASE("a static child runs as it would, and the report names it") {
  CHECK_THAT(notes_on_unharmed(target("corpus_static"), {}),
             Contains("corpus_static") && Contains("statically linked"));
}

TEST_CASE("a setuid child runs as it would, and the report names it") {
  const Scratch scratch;
  struct statvfs mount {};
  SKIP_UNLESS(geteuid() == 0 && statvfs(scratch.path().c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) == 0,
              "needs root, and a /tmp that allows setuid programs");
  fs::copy("/usr/bin/id", scratch / "id");
  fs::permissions(scratch / "id", fs::perms::set_uid, fs::perm_options::add);
  CHECK_THAT(notes_on_unharmed("./id -u", scratch), Contains("./id") && Contains("it is setuid"));
}

TEST_CASE("a child with an older glibc, or with musl, runs as it would, and the report names it") {
  const Scratch scratch;
  install_glibc(scratch, "2.27");
  std::ofstream(scratch / "script") << "#!" << target("corpus_for_glibc") << "\n";
  fs::permissions(scratch / "script", fs::perms::all);
  CHECK_THAT(notes_on_unharmed(target("corpus_for_glibc"), scratch), Contains("corpus_for_glibc") && Contains("2.28"));
  CHECK_THAT(notes_on_unharmed("./script", scratch), Contains("./script") && Contains("2.28"));
  CHECK_THAT(notes_on_unharmed(target("corpus_for_musl"), scratch), Contains("corpus_for_musl"));
}

TEST_CASE("a child with glibc 2.28 gets the agent") {
  const Scratch scratch;
  install_glibc(scratch, "2.28");
  const Arguments command{"run", "-f", "tree.json", "--", "sh", "-c", "exec " + target("corpus_for_glibc")};
  CHECK(stacktap(command, {.directory = scratch.path()}).out == "preload\n");
}

TEST_CASE("an idle agent takes itself out of LD_PRELOAD for a child that could not load it") {
  const Scratch scratch;
  install_glibc(scratch, "2.27");
  const Launch launch{.environment = {"LD_PRELOAD=" + agent()}, .directory = scratch.path()};
  CHECK(run({"env", target("corpus_for_musl")}, launch).out == "alone  \n");
  CHECK(run({"env", target("corpus_for_glibc")}, launch).out == "alone  \n");
  CHECK(run({"env", "printenv", "LD_PRELOAD"}, launch).out == agent() + "\n");
}

TEST_CASE("a child for another CPU or word size is named") {
  const auto [offset, value] =
      GENERATE(table<std::size_t, char>({{EI_CLASS, ELFCLASS32}, {offsetof(Elf64_Ehdr, e_machine), EM_S390}}));
  const Scratch scratch;
  std::string program = read_file("/bin/true");
  program.at(offset) = value;
  std::ofstream(scratch / "other") << program;
  fs::permissions(scratch / "other", fs::perms::all);
  CHECK_THAT(notes_on_unharmed("./other 2>&1; echo", scratch),
             Contains("./other") && Contains(STACKTAP_ARCHITECTURE " glibc"));
}

TEST_CASE("a spawned child is looked for in the directory that it will start in") {
  const Scratch scratch;
  fs::create_directory(scratch / "inner");
  fs::copy("/bin/true", scratch / "program");
  fs::copy(target("corpus_static"), scratch / "inner/program");
  CHECK_THAT(notes_on_unharmed(target("corpus_spawner") + " posix inner ./program", scratch),
             Contains("statically linked"));
}

TEST_CASE("the profile follows pidfd_spawnp") {
  const Arguments spawner{target("corpus_spawner"), "pidfd", "."};
  SKIP_UNLESS(run(spawner + Arguments{"true"}).status != 77, "needs glibc 2.39");
  const Outcome outcome = stacktap(Arguments{"run", "-o", "json", "-f", "-", "--"} + spawner +
                                   Arguments{target("corpus"), "no_signal_stack"});
  CHECK(JsonReport(outcome.out).share("corpus_work") > 0.5);
}

}  // namespace
}  // namespace stacktap::test
