// What the recorder believes of the processes and files that a store names.
#include <fstream>

#include "tests/record/fake_agent.h"
#include "tests/support/process.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

/// A program of an ordinary user's, which does not have the store.
struct Stranger : Process {
  explicit Stranger(User user = User::unprivileged)
      : Process({"sh", "-c", "echo ready; exec sleep 600"}, {.user = user}) {
    wait_for_output("ready");
  }
};

TEST_CASE("a pid in the store is followed only if the kernel shows that it is a target's") {
  const Stranger stranger;
  const Stranger root;
  Targets targets(store_for({Event::cpu}));
  const Sleeper has_store;
  targets.processes.add_root(root.pid());
  const store::Id forged = announce(targets.store, stranger.pid());
  for (const pid_t pid : {root.pid(), has_store.pid(), getpid(), 1}) announce(targets.store, pid);
  targets.processes.update();

  CHECK(targets.processes.living() == std::map<pid_t, store::Id>{{root.pid(), 2}, {has_store.pid(), 3}});
  CHECK(targets.processes.find(forged)->pid == 0);
  CHECK(targets.processes.find_thread(forged, stranger.pid()) == 0);
  CHECK(targets.processes.find_thread(2, stranger.pid()) == 0);
  CHECK(targets.processes.find_thread(2, root.pid()) == root.pid());
}

TEST_CASE("a descendant that has gained privileges is followed, and not looked into") {
  SKIP_UNLESS(geteuid() == 0, "only root can be two users");
  const Stranger ordinary;
  const Stranger privileged(User::own);
  Targets targets(store_for({Event::cpu}));
  targets.processes.add_root(getpid());
  announce(targets.store, ordinary.pid());
  const store::Id id = announce(targets.store, privileged.pid());
  targets.processes.update();

  CHECK(targets.processes.living().size() == 2);
  CHECK(targets.processes.user() == proc::Status(ordinary.pid()).credentials());
  CHECK(targets.processes.may_inspect(ordinary.pid()));
  CHECK_FALSE(targets.processes.may_inspect(privileged.pid()));
  const auto stack = targets.stacks.intern(id, [](RemoteWalker&) { return RemoteStack(); });
  CHECK(targets.store.nodes().at(stack.id)->locations[0] == store::kNoAccess);
}

TEST_CASE("the targets have ended once the last child that was expected has joined and ended") {
  Targets targets(store_for({Event::cpu}));
  CHECK(targets.processes.have_ended());
  targets.store.expect_child();
  CHECK_FALSE(targets.processes.have_ended());
  Sleeper child;
  announce(targets.store, child.pid());
  targets.store.stop_expecting_child();
  CHECK_FALSE(targets.processes.have_ended());
  targets.processes.update();
  CHECK_FALSE(targets.processes.have_ended());
  child.end();
  targets.processes.update();
  CHECK(targets.processes.have_ended());
}

TEST_CASE("a module and a perf map are opened with the target's rights, and a third user's map is not") {
  SKIP_UNLESS(geteuid() == 0, "only root has more rights than its target");
  const Stranger target;
  Targets targets(store_for({Event::cpu}));
  targets.processes.add_root(target.pid());
  const store::Id process = announce(targets.store, target.pid());
  targets.processes.update();

  namespace fs = std::filesystem;
  const Scratch scratch;
  const bool is_public = GENERATE(true, false);
  const bool is_map = GENERATE(true, false);
  const bool is_planted = GENERATE(true, false);
  const std::string file = scratch / "file";
  std::ofstream(file) << "1000 10 secret\n";
  fs::permissions(file, is_public ? fs::perms::all : fs::perms::owner_all);
  const std::string map = "/tmp/perf-" + target.id() + ".map";
  fs::copy_file(file, map, fs::copy_options::overwrite_existing);
  REQUIRE(chown(map.c_str(), is_planted ? 61002 : 0, 0) == 0);
  const store::Id module = targets.store.modules().intern(1, [&](store::ModuleRecord& record) {
    record.process = process;
    record.kind = is_map ? store::ModuleKind::generated : store::ModuleKind::elf;
    file.copy(record.path.data(), file.size());
    record.whole = 1;
  });
  OpenFiles files;
  CHECK((targets.modules.describe(module, files).fd >= 0) == (is_public && !(is_map && is_planted)));
  fs::remove(map);
}

}  // namespace
}  // namespace stacktap::test
