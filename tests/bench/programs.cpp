// Whether the profiles of Debian's own programs are whole and add up.
#include <fmt/core.h>
#include <netinet/in.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

using namespace std::chrono_literals;
using test::User;

/// Runs a workload behind `profiler`, the start of a command line.
using Workload = std::function<void(const Arguments& profiler, User user)>;

using Watch = std::function<void(pid_t server, pid_t profiler)>;

std::vector<User> both_users() {
  return geteuid() == 0 ? std::vector{User::own, User::unprivileged} : std::vector{User::unprivileged};
}

/// bash's `times` gives getrusage's figures for itself and for its children, as in `0m1.234s`.
double seconds_in_times(std::string times) {
  std::ranges::replace_if(
      times, [](char letter) { return letter == 'm' || letter == 's'; }, ' ');
  const Numbers parts = numbers_in(times);
  double seconds = 0;
  for (std::size_t i = 0; i < parts.size(); i += 2) seconds += 60 * parts[i] + parts.at(i + 1);
  return seconds;
}

/// The start of a command line that writes the CPU time of the rest to `file`.
Arguments timed_into(const std::string& file) { return {"bash", "-c", R"("$@" && LC_ALL=C && times > "$0")", file}; }

/// Returns the size of the recording.
double print_health(const std::string& program, const Workload& workload, User user) {
  const Recording recording;
  const std::string times = recording.file() + ".times";
  workload(recording.run() + timed_into(times), user);

  const report::Health health = report::assess(recording.read(), 0);
  const Peer usage{"getrusage", seconds_in_times(test::read_file(times))};
  const std::string name = program + (user == User::own ? " as root" : "");
  print({name + ": rooted", 100 * health.rooted_share, "%", {}, at_least(99)});
  // The total includes `[unsampled]`, which the recorder works out from the kernel's figures. The samples do not.
  print({name + ": CPU total", static_cast<double>(health.total.weight) / 1e9, "s", usage, percent_from_peer(2)});
  print(
      {name + ": CPU in samples", static_cast<double>(health.sampled_weight) / 1e9, "s", usage, percent_from_peer(5)});
  return static_cast<double>(std::filesystem::file_size(recording.file()));
}

Workload running(const Arguments& command) {
  return [=](const Arguments& profiler, User user) { output_of(test::run(profiler + command, {.user = user})); };
}

std::string free_port() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0, "no free port on loopback");
  close(probe);
  return std::to_string(ntohs(address.sin_port));
}

/// Runs `server`, and `client` from when the server listens and has written server.pid. Then it ends the server.
void serve(
    const Arguments& server, const test::Launch& launch, const Arguments& client,
    const Watch& while_loaded = [](pid_t, pid_t) {}) {
  constexpr int kTimedOut = 124;
  test::Process process(server, launch);
  const auto pid = [&] { return numbers_in(test::read_file(launch.directory + "/server.pid")); };
  const bool listens = test::eventually([&] { return !pid().empty(); }, 20s);
  require(listens, "the server did not start: " + process.out() + process.err());
  test::Process loading(client);
  while_loaded(static_cast<pid_t>(pid().at(0)), process.pid());
  const test::Outcome load = loading.wait();
  require(load.err.find("rror") == std::string::npos, "a request failed: " + load.err);
  require(load.status == 0 || load.status == kTimedOut, "the client failed: " + load.err);
  kill(static_cast<pid_t>(pid().at(0)), SIGTERM);
  output_of(process.wait());
}

void load_redis(const Arguments& profiler, User user, int seconds, const Watch& watch) {
  const test::Scratch directory;
  const std::string port = free_port();
  serve(
      profiler +
          Arguments{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--pidfile", "server.pid"},
      {.directory = directory.path(), .user = user},
      {"timeout", std::to_string(seconds), "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", "20000", "-l", "-q"},
      watch);
}

void run_redis(const Arguments& profiler, User user) {
  load_redis(profiler, user, 10, [](pid_t, pid_t) {});
}

double resident_megabytes(pid_t pid) {
  return numbers_in(test::read_file(fmt::format("/proc/{}/statm", pid))).at(1) * getpagesize() / kMegabyte;
}

void run_nginx(const Arguments& profiler, User user) {
  const test::Scratch directory;
  const std::string address = "127.0.0.1:" + free_port();
  std::ofstream(directory / "index.html") << std::string(4096, 'x');
  std::ofstream(directory / "nginx.conf") << fmt::format(R"(
      daemon off; worker_processes 2; pid server.pid; events {{}}
      http {{
        access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp;
        scgi_temp_path tmp; server {{ listen {}; root .; }}
      }})",
                                                         address);
  serve(profiler + Arguments{"/usr/sbin/nginx", "-p", directory.path(), "-c", "nginx.conf", "-e", "stderr"},
        {.directory = directory.path(), .user = user}, {"wrk", "-t1", "-c32", "-d5", "http://" + address + "/"});
}

void run_make(const Arguments& profiler, User user) {
  const test::Scratch build;
  const test::Launch launch{.environment = {"CCACHE_DISABLE=1"}, .directory = build.path(), .user = user};
  output_of(test::run({"cmake", "-G", "Unix Makefiles", STACKTAP_SOURCE_DIR}, launch));
  output_of_long(profiler + Arguments{"make", "-j2"}, launch);
}

}  // namespace

void redis_section() {
  double size = 0;
  for (const User user : both_users()) size = std::max(size, print_health("redis", run_redis, user));
  const test::Scratch directory;
  run_redis(under_perf(directory / "perf.data"), User::own);
  const Peer perf{"perf", static_cast<double>(std::filesystem::file_size(directory / "perf.data")) / kKilobyte};
  print({"redis: recording of ten seconds", size / kKilobyte, "KB", perf, at_most(200)});
  run_redis({test::helper(), "run", "-f", directory / "redis.html", "--"}, User::own);
  print({"redis: page of ten seconds",
         static_cast<double>(std::filesystem::file_size(directory / "redis.html")) / kKilobyte,
         "KB",
         {},
         at_most(150)});
}

void loop_section() {
  constexpr int kMinutes = 60;
  const test::Scratch directory;
  std::array<Numbers, 2> resident;
  const Arguments profiler{test::helper(), "run", "--loop", "5s", "-f", directory / "%n.stacktap", "--"};
  load_redis(profiler + timed_into(directory / "times"), User::unprivileged, 60 * kMinutes,
             [&](pid_t server, pid_t recorder) {
               for (int minute = 0; minute < kMinutes; ++minute) {
                 sleep(60);
                 // The load fills and empties redis's own heap by turns, so of the server only the store is counted.
                 const std::string status = test::read_file(fmt::format("/proc/{}/status", server));
                 resident[0].push_back(numbers_in(status.substr(status.find("RssShmem:") + 9)).at(0) / kKilobyte);
                 resident[1].push_back(resident_megabytes(recorder));
               }
             });
  const test::JsonReport all(output_of(test::stacktap({"report", "-o", "json", directory.path()})));
  print({"redis, an hour of --loop 5s: CPU of the periods",
         all.total / 1e9,
         "s",
         {"getrusage", seconds_in_times(test::read_file(directory / "times"))},
         percent_from_peer(2)});
  print(
      {"the store, resident at the end", resident[0].back(), "MB", {"at 5 minutes", resident[0][4]}, times_peer(1.1)});
  print({"the recorder, resident at the end",
         resident[1].back(),
         "MB",
         {"at 5 minutes", resident[1][4]},
         times_peer(1.1)});
}

void python_section() {
  const std::string script = test::read_file(STACKTAP_SOURCE_DIR "/tests/bench/probes/workload.py");
  for (const User user : both_users()) print_health("python3", running({"/usr/bin/python3", "-c", script}), user);
}

void xz_section() {
  const Workload xz = running({"xz", "-T2", "--block-size=1MiB", "--stdout", "/usr/bin/python3", "/usr/bin/cmake"});
  for (const User user : both_users()) print_health("xz -T2", xz, user);
}

void nginx_section() { print_health("nginx", run_nginx, both_users().front()); }

void make_section() { print_health("make -j2", run_make, both_users().front()); }

}  // namespace stacktap::bench
