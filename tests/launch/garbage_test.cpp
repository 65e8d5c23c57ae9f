// Seeded junk on the control sockets and in the store. STACKTAP_GARBAGE_ROUNDS multiplies the amount.
#include <fcntl.h>

#include <random>

#include "core/protocol/protocol.h"
#include "tests/launch/common.h"

namespace stacktap::test {
namespace {

int garbage_rounds() {
  const char* wanted = getenv("STACKTAP_GARBAGE_ROUNDS");
  return wanted != nullptr ? std::stoi(wanted) : 1;
}

/// Mostly of the right version and size, so that it gets past the first check. Never a request to stop.
void send_junk(const protocol::Address& address, std::mt19937& random) {
  static protocol::Request request;
  request = {.command = static_cast<protocol::Command>(random() % 12), .secret = {random(), random()}};
  if (request.command == protocol::Command::stop || request.command == protocol::Command::detach) request.version = 0;
  request.threads.count = random() % 2 == 0 ? random() : random() % 8;
  for (std::size_t index = 0; index < 8; ++index) request.threads.ids[index] = static_cast<std::int32_t>(random());

  const int connection = protocol::connect_to(address, 30);
  REQUIRE(connection >= 0);
  const int no_store = random() % 2 == 0 ? open("/dev/zero", O_RDONLY) : -1;
  if (random() % 4 == 0) {
    send(connection, &request, random() % sizeof request, MSG_NOSIGNAL);
  } else {
    protocol::send(connection, request, no_store);
  }
  // Half of the callers hang up without waiting.
  if (char byte = 0; random() % 2 == 0) recv(connection, &byte, 1, 0);
  if (no_store >= 0) close(no_store);
  close(connection);
}

TEST_CASE("junk on the sockets harms neither the program nor its profile") {
  Process program({target("spin"), "600"}, {.environment = {"LD_PRELOAD=" + agent()}});
  program.wait_for_output("ready");
  const protocol::ProcessKey key{protocol::inode_of("/proc/self/ns/pid"), program.pid()};
  std::mt19937 random(1);
  for (int round = 0; round < garbage_rounds(); ++round) {
    REQUIRE(stacktap({"start", program.id()}).status == 0);
    for (int message = 0; message < 200; ++message) {
      for (const auto listener : {protocol::Listener::agent, protocol::Listener::recorder})
        send_junk({listener, key}, random);
    }
    let_work(program.pid(), 0.1);
    CHECK(JsonReport(stacktap({"stop", "-o", "json", program.id()}).out).samples > 0);
    for (int message = 0; message < 200; ++message) send_junk({protocol::Listener::agent, key}, random);
  }
  kill(program.pid(), SIGKILL);
  CHECK(program.wait().status == 128 + SIGKILL);
}

TEST_CASE("a program that scribbles on its store runs to its end, and its recording opens") {
  for (int seed = 0; seed < 10 * garbage_rounds(); ++seed) {
    const Scratch scratch;
    const std::string file = scratch / "scribbled.stacktap";
    const char* events = seed % 2 == 0 ? "cpu" : "wall,alloc,lock";
    const Outcome outcome =
        stacktap({"run", "-e", events, "-f", file, "--", target("launch_scribbler"), std::to_string(seed)});
    CAPTURE(seed, outcome.err);
    CHECK(outcome.status == 0);
    const Outcome reported = stacktap({"report", "-o", "overview,tree,samples,activity", file});
    CAPTURE(reported.err);
    CHECK(reported.status == 0);
  }
}

}  // namespace
}  // namespace stacktap::test
