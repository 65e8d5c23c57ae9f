// `serve`, with real clients on loopback, and `top`, in tmux.
#include <csignal>
#include <list>

#include "tests/production/common.h"

namespace stacktap::test {
namespace {

/// A busy program under a name of its own.
struct Service {
  Service() { desk.output_of({"cp", target("service"), name}), restart(); }
  void restart() {
    process.emplace(Arguments{"./" + name, "everything", "600"}, desk.launch());
    process->wait_for_output("ready");
  }

  Desk desk;
  std::string name = "svc" + std::to_string(getpid());
  std::optional<Process> process;
};

struct Served : Service {
  Served() {
    REQUIRE(eventually([&] { return server.err().find("profiling process") != std::string::npos; }));
    const std::string said = server.err();
    url = said.substr(said.find("http://"), said.find("/ and") - said.find("http://"));
  }
  [[nodiscard]] Arguments curl(const std::string& path) const {
    return {"curl", "-s", "--noproxy", "*", "-w", " %{http_code}", url + path};
  }
  [[nodiscard]] std::string pprof(const std::string& view, const std::string& path) const {
    const Outcome outcome = run({"go", "tool", "pprof", view, url + "/debug/pprof/" + path},
                                {.environment = {"PPROF_TMPDIR=" + desk / "pprof"}});
    return outcome.out + outcome.err;
  }

  Process server{{helper(), "serve", "--listen", "0", name}, desk.launch()};
  std::string url;
};

TEST_CASE("go tool pprof reads every endpoint, also after the service has restarted") {
  Served served;
  CHECK_THAT(served.url, Contains("//127.0.0.1:"));
  CHECK_THAT(served.pprof("-raw", "profile?seconds=1"),
             Contains("samples/count cpu/nanoseconds") && Contains("serving"));
  CHECK_THAT(served.pprof("-raw", "allocs"),
             Contains("alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes"));
  CHECK_THAT(served.pprof("-top", "allocs"), Contains("kept_a_while"));
  CHECK_THAT(served.pprof("-top", "heap"), Contains("Type: inuse_space") && Contains("leaks"));
  CHECK_THAT(served.pprof("-raw", "mutex"),
             Contains("contentions/count delay/nanoseconds") && Contains("waits_for_mutex"));
  CHECK_THAT(served.desk.output_of(served.curl("/")), Contains("<canvas") && Catch::EndsWith(" 200"));

  served.process.reset();
  CHECK(eventually([&] { return served.desk.output_of(served.curl("/debug/pprof/heap")).ends_with(" 503"); }));
  CHECK_THAT(served.desk.output_of(served.curl("/")), Contains("<html") && Contains(" 503"));
  served.restart();
  REQUIRE(eventually(
      [&] { return served.server.err().find("profiling process " + served.process->id()) != std::string::npos; }));
  CHECK_THAT(served.pprof("-top", "profile?seconds=1"), Contains("serving"));
  CHECK_THAT(served.desk.output_of(served.curl("/")), Contains("as process " + served.process->id()));
  kill(served.server.pid(), SIGTERM);
  CHECK(served.server.wait().status == 0);
}

TEST_CASE("serve waits for a service that has not started") {
  Service service;
  service.process.reset();
  const Process server({helper(), "serve", "--listen", "0", service.name}, service.desk.launch());
  const auto says = [&](const std::string& text) { return server.err().find(text) != std::string::npos; };
  REQUIRE(eventually([&] { return says("waiting for '" + service.name + "' to start"); }));
  service.restart();
  CHECK(eventually([&] { return says("profiling process " + service.process->id()); }));
}

TEST_CASE("slow, parallel and oversized requests get a clear answer") {
  const Served served;
  const auto answer = [&](const std::string& path, const Arguments& more = {}) {
    return run(served.curl(path) + more).out;
  };
  CHECK_THAT(answer("/debug/pprof/profile?seconds=86400"), Contains("at most 600") && Contains(" 400"));
  CHECK_THAT(answer("/debug/pprof/goroutine"), Contains("/debug/pprof/heap") && Contains(" 404"));
  CHECK_THAT(answer("/debug/pprof/wall"), Contains("wall in -e") && Contains(" 404"));
  CHECK_THAT(answer("/", {"-d", "x"}), Contains(" 405"));
  CHECK_THAT(answer("/", {"-H", "Large: " + std::string(100'000, 'x')}), Contains(" 431"));
  const std::string port = served.url.substr(served.url.rfind(':') + 1);
  CHECK_THAT(run({"bash", "-c",
                  "exec 3<>/dev/tcp/127.0.0.1/$0; (for i in {1..6}; do printf G; sleep 1; done) >&3 & cat <&3", port})
                 .out,
             Contains("408"));
  CHECK_THAT(stacktap({"serve", "--listen", port, served.name}).err, Contains("cannot listen"));

  std::list<Process> waiting;
  CHECK(eventually([&] {
    if (waiting.size() < 20) waiting.emplace_back(served.curl("/debug/pprof/profile?seconds=300"));
    return std::ranges::any_of(waiting, [](const Process& client) { return client.out().ends_with(" 429"); });
  }));
  CHECK_THAT(answer("/debug/pprof/heap", {"-o", "/dev/null"}), Contains(" 200"));
}

/// A shell in a terminal of its own.
struct Tmux {
  explicit Tmux(const Desk& place) : desk(place) { command({"new-session", "-d", "-x", "100", "-y", "30"}); }
  ~Tmux() { run(prefix + Arguments{"kill-server"}, desk.launch()); }
  Tmux(const Tmux&) = delete;
  Tmux& operator=(const Tmux&) = delete;

  std::string command(const Arguments& arguments) const { return desk.output_of(prefix + arguments); }
  void press(const std::string& key) const { command({"send-keys", key}); }
  void type(const std::string& line) const { command({"send-keys", line, "Enter"}); }
  [[nodiscard]] std::string screen() const { return command({"capture-pane", "-p"}); }
  void wait_for(const std::string& text) const {
    const bool appeared = eventually([&] { return screen().find(text) != std::string::npos; });
    INFO(screen());
    REQUIRE(appeared);
  }

  const Desk& desk;
  Arguments prefix{"env", "SHELL=/bin/sh", "tmux", "-f", "/dev/null", "-S", desk / "socket"};
};

TEST_CASE("top shows, sorts, pauses and saves, and restores the terminal however it ends") {
  const Service service;
  const Tmux tmux(service.desk);
  const std::string ending = GENERATE("q", "C-c", "SIGKILL");
  tmux.type("stty -g >before; sh -c 'echo $$ >pid; exec " + helper() + " top " + service.name + "'");
  tmux.wait_for("serving");
  if (ending == "q") {
    CHECK_THAT(tmux.screen(), Contains("*Self") && Contains("cores") && Contains("Thread") && Contains("Your code"));
    tmux.press("p");
    tmux.wait_for("(paused)");
    tmux.press("Enter");
    tmux.wait_for("Callers of serving");
    tmux.wait_for("everything");
    tmux.press("s");
    tmux.wait_for("*Total");
    tmux.press("w");
    tmux.wait_for("Saved " + service.name);
    CHECK(JsonReport(service.desk.output_of({"sh", "-c", "$0 report -o json *.stacktap", helper()})).share("serving") >
          0.5);
  }
  ending == "SIGKILL" ? void(kill(std::stoi(read_file(service.desk / "pid")), SIGKILL)) : tmux.press(ending);
  CHECK(eventually([&] { return tmux.command({"display", "-p", "#{alternate_on} #{cursor_flag}"}) == "0 1\n"; }));
  tmux.type("stty -g >after");
  CHECK(eventually([&] { return read_file(service.desk / "after") == read_file(service.desk / "before"); }));
}

}  // namespace
}  // namespace stacktap::test
