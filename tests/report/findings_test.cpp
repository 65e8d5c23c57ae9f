#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "report/symbols/elf/spin_wait.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;
using Findings = std::map<std::string, std::string>;

Findings findings_of(const Profile& profile, FilterOptions filter = {}) {
  const auto parsed = nlohmann::json::parse(report(profile, {.output = "json", .filter = std::move(filter)}));
  Findings findings;
  for (const auto& finding : parsed.at("findings")) findings[finding.at("kind")] = finding.at("text");
  return findings;
}

/// Two seconds, of which `percent` are in `library` under `parse`.
Profile with_library_time(const std::string& library, std::uint64_t percent) {
  return make_profile({{"main|parse at /src/rows.c:12|" + library, 5 * percent, 20 * percent},
                       {"main|compute", 5 * (100 - percent), 20 * (100 - percent)}});
}

/// Gives it the kernel's counts for the two seconds, in milliseconds, on a machine with two CPUs.
void count(Profile& profile, Subject subject, Index id, std::initializer_list<std::pair<Metric, std::uint64_t>> times) {
  Activity& activity = profile.run.activity;
  if (!activity.recorded()) activity = {.machine = {.cpus = 2}, .processes = {{10}}, .threads = {{0, 10, "main"}}};
  Usage& usage = activity.usages.emplace_back(Usage{0, profile.run.duration, subject, id});
  for (const auto& [metric, milliseconds] : times) usage.counts[metric] = milliseconds * kMillisecond;
}

TEST_CASE("much time in one kind of library function is a finding, and a little is not") {
  const auto [kind, library] = GENERATE(table<std::string, std::string>({
      {"allocator", "libstdc++.so.6`operator new(unsigned long)|libc.so.6`malloc|libc.so.6`libc.so.6+0x97000"},
      {"allocator", "zmalloc|libjemalloc.so.2`libjemalloc.so.2+0x100"},
      {"copying", "libc.so.6`__memmove_avx_unaligned_erms"},
      {"spinning", "libc.so.6`pthread_spin_lock"},
      {"spinning", "SpinLock::lock()"},
      {"exceptions", "libstdc++.so.6`__cxa_throw|libgcc_s.so.1`_Unwind_RaiseException"},
  }));
  const Findings findings = findings_of(with_library_time(library, 40));
  REQUIRE(findings.size() == 1);
  CHECK_THAT(findings.at(kind), Catch::StartsWith("40% of the CPU time") && Contains("mostly from parse (rows.c:12)."));
  CHECK(findings_of(with_library_time(library, 40), {.mine = ""}) == findings);
  CHECK(findings_of(with_library_time(library, 15)).empty());
}

TEST_CASE("a spin loop is known by its instructions") {
  using namespace std::string_view_literals;
  CHECK(follows_spin_wait("\0\0\0\0\x3f\x20\x03\xd5"sv, "", Architecture::aarch64));        // yield
  CHECK_FALSE(follows_spin_wait("\0\0\0\0\x1f\x20\x03\xd5"sv, "", Architecture::aarch64));  // nop
  const auto on_x86 = [](std::string_view before, std::string_view after) {
    return follows_spin_wait(before, after, Architecture::x86_64);
  };
  CHECK(on_x86("\x00\xf3\x90"sv, "\x89\xd0"));                                    // pause
  CHECK(on_x86("\xd0\x86\x05\xbe\x3c\x00\x00"sv, "\x84\xc0\x75\xf2"));            // xchg, test, jne
  CHECK(on_x86("\xf0\x0f\xb1\x17", "\x75\xf2"));                                  // lock cmpxchg, jne
  CHECK_FALSE(on_x86("\x87\x07", "\xc3"));                                        // An atomic store.
  CHECK_FALSE(on_x86("\x48\x8b\x87\x10\x01\x00\x00"sv, "\x48\x85\xc0\x74\x05"));  // mov, test, je

  Profile profile = make_profile({{"main|add_total", 100, 400}});
  profile.locations[1].spins = true;
  CHECK_THAT(findings_of(decode_recording(encode_recording(profile))).at("spinning"),
             Contains("mostly from add_total"));
}

TEST_CASE("a few samples, or an own function with a telling name, make no finding") {
  CHECK(findings_of(make_profile({{"main|libc.so.6`malloc", 10, 40}})).empty());
  CHECK(findings_of(with_library_time(GENERATE("free_list_walk", "memcpy_rows", "spin"), 90)).empty());
}

TEST_CASE("a process that hardly ran is told where it waits") {
  Profile profile =
      make_profile({{"main|libc.so.6`pthread_join", 0, 0}, {"fetch at /src/db.c:30|libc.so.6`read", 0, 0, 1}});
  count(profile, Subject::thread, 0, {{Metric::cpu, 10}});
  CHECK_THAT(findings_of(profile).at("hardly_ran"), Contains("-e wall shows where"));
  Profile under_wall = profile;
  under_wall.run.events[0].name = "wall";
  CHECK_THAT(findings_of(under_wall).at("hardly_ran"), !Contains("-e wall"));

  profile.run.labels = {{{"state", "sleeping"}, {"syscall", "futex"}}, {{"state", "sleeping"}, {"syscall", "read"}}};
  profile.run.waits = {{0, profile.run.totals[0].stack, 0, 0, 10}, {0, profile.run.totals[1].stack, 1, 1, 9}};
  CHECK_THAT(findings_of(profile).at("hardly_ran"), Contains("sleeping in read, called from fetch (db.c:30)"));
  CHECK_THAT(report(profile, {}), Contains("100.0%  worker     read   read <- fetch db.c:30\n"
                                           "100.0%  main       futex  pthread_join <- main\n"));

  count(profile, Subject::thread, 0, {{Metric::queued, 1900}});
  CHECK_FALSE(findings_of(profile).contains("hardly_ran"));
}

TEST_CASE("waiting for a CPU is a finding, which throttling takes over") {
  Profile profile = make_profile({{"main", 250, 1000}});
  count(profile, Subject::thread, 0, {{Metric::cpu, 1000}, {Metric::queued, 200}});
  CHECK(findings_of(profile).empty());
  count(profile, Subject::thread, 0, {{Metric::queued, 800}});
  count(profile, Subject::cpu, 0, {{Metric::idle, 100}});
  CHECK_THAT(findings_of(profile).at("cpu_wait"), Contains("wanted 1.00 cores and got 0.50") && Contains("5% idle"));
  CHECK(findings_of(profile, {.focus = "main"}).empty());

  count(profile, Subject::cgroup, 0, {{Metric::throttled_time, 900}});
  profile.run.activity.usages.back().counts[Metric::throttles] = 18;
  REQUIRE(findings_of(profile).size() == 1);
  CHECK_THAT(findings_of(profile).at("throttled"), Contains("18 periods") && Contains("900 ms"));
}

TEST_CASE("one saturated thread beside idle ones is a finding") {
  Profile profile = make_profile({{"main|route", 490, 1960}});
  count(profile, Subject::thread, 0, {{Metric::cpu, 1960}});
  profile.run.activity.threads.insert(profile.run.activity.threads.end(), {{0, 11, "pool"}, {0, 19, "stacktap-agent"}});
  CHECK(findings_of(profile).empty());
  profile.run.activity.threads.push_back({0, 12, "pool"});
  CHECK_THAT(findings_of(profile).at("one_thread"), Contains("98%") && Contains("route") && Contains("other 2"));
  count(profile, Subject::thread, 1, {{Metric::cpu, 900}});
  CHECK(findings_of(profile).empty());
}

TEST_CASE("kernel time is a finding, with its calls and their own callers") {
  Profile profile =
      make_profile({{"main|flush|libc.so.6`write", 200, 800}, {"main|fill", 100, 400}, {"main|compute", 200, 800}});
  profile.run.labels = {{{"syscall", "write"}}, {{"syscall", "page fault"}}};
  profile.run.totals[0].labels = 0;
  profile.run.totals[1].labels = 1;
  count(profile, Subject::thread, 0, {{Metric::cpu, 2000}, {Metric::user_time, 800}, {Metric::system_time, 1200}});
  profile.run.activity.usages[0].counts[Metric::minor_faults] = 5000;
  CHECK_THAT(findings_of(profile).at("kernel"), Contains("1.20 s system, 800 ms user") &&
                                                    Contains("40% in write, mostly from flush") &&
                                                    Contains("20% in 5,000 page faults, mostly from fill"));
  CHECK_FALSE(nlohmann::json::parse(report(profile, {.output = "json"})).contains("states"));
  count(profile, Subject::process, 0, {{Metric::user_time, 4000}});
  CHECK(findings_of(profile).empty());
}

TEST_CASE("there are at most three findings") {
  const Profile profile = make_profile({{"a|libc.so.6`malloc", 50, 200},
                                        {"b|libc.so.6`memcpy", 50, 200},
                                        {"c|libc.so.6`sched_yield", 50, 200},
                                        {"d|libstdc++.so.6`__cxa_throw", 50, 200}});
  CHECK(findings_of(profile).size() == 3);
}

}  // namespace
}  // namespace stacktap::report::testing
