// What reports make of spans, on made-up profiles.
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <sstream>

#include "report/analysis/spans/latencies.h"
#include "report/diff.h"
#include "report/model/merger.h"
#include "report/model/spans.h"
#include "report/text/typed_function.h"
#include "tests/report/profile_builder.h"
#include "tests/support/property.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;
using Json = nlohmann::json;

/// 200 calls of `handle`, with 10 ms between them. Each takes `usual` ms in `parse`. One also computes for 25 ms, two
/// sleep for 40 ms, and three wait 10 ms for a CPU. Every millisecond has a sample.
Profile server_profile(std::uint64_t usual = 2) {
  enum Place : Index { idle, parse, rebuild, backend, queued };
  Profile profile = make_profile({{"main|libc.so.6`poll", 1, 1},
                                  {"main|handle|parse|hash", 1, 1},
                                  {"main|handle|rebuild|hash", 1, 1},
                                  {"main|handle|ask|libc.so.6`read", 1, 1},
                                  {"main|handle|parse", 1, 1}});
  Run& run = profile.run;
  run.events = {{"wall", "nanoseconds", kMillisecond}};
  run.labels = {{{"state", "running"}}, {{"state", "sleeping"}, {"syscall", "read"}}, {{"state", "runnable"}}};
  for (const auto& [place, labels] : {std::pair{idle, 1}, {parse, 0}, {rebuild, 0}, {backend, 1}, {queued, 2}})
    run.totals[place] = {0, run.totals[place].stack, 0, static_cast<Index>(labels)};
  run.timeline.clear();
  run.duration = 0;
  const auto spend = [&](Place place, std::uint64_t milliseconds) {
    for (std::uint64_t step = 0; step < milliseconds; ++step, run.duration += kMillisecond)
      run.timeline.push_back({run.duration + kMillisecond / 2, kMillisecond, place});
    run.totals[place].samples += milliseconds;
    run.totals[place].weight += milliseconds * kMillisecond;
    return milliseconds * kMillisecond;
  };
  Span span{"handle", SpanMethod::breakpoints};
  for (int number = 0; number < 200; ++number) {
    spend(idle, 10);
    const std::uint64_t start = run.duration;
    spend(parse, usual);
    spend(rebuild, number == 7 ? 25 : 0);
    const std::uint64_t preempted = spend(queued, number % 70 == 20 ? 10 : 0);
    const std::uint64_t asleep = spend(backend, number % 100 == 50 ? 40 : 0);
    span.calls.push_back({run.duration, run.duration - start, preempted, asleep, 0});
  }
  spend(idle, 10);
  run.spans = {span};
  return profile;
}

Json span_of(const Profile& profile, ReportOptions options = {}) {
  options.output = "json";
  return Json::parse(report(profile, options)).at("spans").at(0);
}

TEST_CASE("each cause of slow calls is named apart, with its time a call") {
  const Json span = span_of(server_profile());
  CHECK(span.at("count") == 200);
  CHECK(span.at("p50") == 2 * kMillisecond);
  CHECK(span.at("p99") == 27 * kMillisecond);
  CHECK(span.at("max") == 42 * kMillisecond);
  const auto lines = split(report(server_profile(), {}), '\n');
  CHECK(lines.size() <= 38);
  CHECK_THAT(lines, Catch::Contains(std::vector<std::string>{
                        "What the 6 slow calls (over 4.00 ms) did that the usual ones did not",
                        " +40.0 ms        2  sleeping in read: ask", " +10.0 ms        3  waiting for a CPU",
                        " +25.0 ms        1  running: rebuild > hash"}));
  CHECK(span.at("causes").size() == 3);
}

TEST_CASE("calls that lost next to nothing do not thin out a cause") {
  Profile profile = server_profile();
  for (Call& call : std::span(profile.run.spans[0].calls).last(20)) {
    call.duration += kMillisecond / 10;
    call.preempted += kMillisecond / 10;
  }
  CHECK_THAT(report(profile, {.filter = {.slower_than = "2.05ms"}}), Contains("+10.0 ms        3  waiting for a CPU"));
}

TEST_CASE("spans of the C API get their causes from samples alone") {
  Profile profile = server_profile();
  profile.run.spans[0].method = SpanMethod::api;
  CHECK(span_of(profile).at("causes") == span_of(server_profile()).at("causes"));
}

TEST_CASE("slower-than keeps the samples of the slow calls") {
  const auto collapsed = [](const std::string& limit) {
    return report(server_profile(), {.output = "collapsed", .filter = {.slower_than = limit}});
  };
  CHECK_THAT(collapsed("p99"), Contains("main;handle;ask;read 80\n") && Contains("main;handle;parse;hash 4\n") &&
                                   !Contains("rebuild") && !Contains("poll"));
  CHECK_THAT(collapsed("20ms"), Contains("main;handle;rebuild;hash 25\n") && Contains("parse;hash 6\n"));
  for (const char* wrong : {"20", "p0", "p100", "slow"})
    CHECK_THROWS_WITH(validate({.filter = {.slower_than = wrong}}), Contains("like 20ms"));
  CHECK_THROWS_WITH(report(typical_profile(), {.filter = {.slower_than = "1ms"}}), Contains("--span"));
  CHECK_THROWS_WITH(report(typical_profile(), {.output = "spans"}), Contains("--span"));
}

TEST_CASE("the slowest calls are listed with their threads and stacks") {
  const std::string text = report(server_profile(), {.output = "spans=3"});
  CHECK_THAT(text, Contains("27.0 ms at 0.094s in main (") && Contains("ran 2.00 ms, slept 40.0 ms") &&
                       Contains("92.6%  hash <- rebuild <- handle") && !Contains("12.0 ms at"));
}

TEST_CASE("an estimate from samples finds the same calls, and says what it is") {
  Profile profile = server_profile();
  profile.run.spans.clear();
  const Json span = span_of(profile, {.filter = {.span = "handle"}});
  CHECK(span.at("estimated") == true);
  CHECK(span.at("count") == 200);
  CHECK(span.at("p50") == 2 * kMillisecond);
  CHECK(span.at("max") == 42 * kMillisecond);
  CHECK(span.at("causes").at(0).at("function") == "ask");
  CHECK_THAT(report(profile, {.filter = {.span = "main"}}), Contains("0 calls") && Contains("on the stack"));
  CHECK_THAT(report(profile, {.filter = {.span = "handel"}}), Contains("Did you mean 'handle'"));
}

TEST_CASE("spans survive a recording, a merge and a range") {
  const Profile profile = server_profile();
  CHECK(span_of(decode_recording(encode_recording(profile))) == span_of(profile));
  CHECK(span_of(profile, {.time = {.to = "0.125s"}}).at("count") == 8);
  CHECK(span_of(profile, {.filter = {.thread = "worker"}}).at("count") == 0);

  Profile later = profile;
  later.run.start_time += static_cast<std::int64_t>(profile.run.duration);
  Merger merger;
  merger.add(profile);
  merger.add(later);
  const Json both = span_of(std::move(merger).finish());
  CHECK(both.at("count") == 400);
  CHECK(both.at("causes").at(0).at("calls") == 4);
  CHECK(both.at("causes").at(0).at("per_call") == 40 * kMillisecond);
}

TEST_CASE("a span with too many calls keeps the slowest, and its percentiles") {
  test::check_property([] {
    Span whole;
    Span folded;
    for (std::size_t left = 1 + test::pick(200); left > 0; --left) {
      const Call call{.duration = test::pick(1U << test::pick(30))};
      whole.calls.push_back(call);
      add_call(folded, call, 16);
    }
    RC_ASSERT(folded.calls.size() < 16U);
    const Latencies exact(whole);
    const Latencies near(folded);
    RC_ASSERT(near.count() == exact.count());
    for (const auto& [name, percent] : kPercentiles) {
      const auto [low, high] = std::minmax({near.percentile(percent), exact.percentile(percent)});
      RC_ASSERT(high - low <= high / 200);
    }
    std::uint64_t in_bins = 0;
    for (const LatencyBin& bin : exact.histogram(6)) in_bins += bin.count;
    RC_ASSERT(in_bins == exact.count());
    RC_ASSERT(exact.histogram(6).size() <= 6U);
  });
}

TEST_CASE("diff compares percentiles, and knows their noise") {
  const auto text_of = [](std::uint64_t usual, const std::string& output) {
    std::ostringstream out;
    write_comparison(compare({"a", server_profile()}, {"b", server_profile(usual)}, {}, {}), {.output = output}, {},
                     out);
    return out.str();
  };
  const Json slower = Json::parse(text_of(3, "json")).at("spans").at(0);
  CHECK(slower.at("p50").at("change") == kMillisecond);
  CHECK(slower.at("p50").at("significant") == true);
  CHECK(slower.at("p99").at("significant") == false);
  CHECK_THAT(text_of(3, "overview"), Contains("Span handle: 200 -> 200 calls") && Contains("+50.0%"));
  CHECK_THAT(text_of(2, "spans"), Contains("p50 (within noise)"));
}

TEST_CASE("a function may be named in short or in full") {
  using Fit = TypedFunction::Fit;
  const auto [typed, name, fit] = GENERATE(table<std::string, std::string, Fit>({
      {"serve", "serve.constprop.0", Fit::whole},
      {"serve", "preserve", Fit::none},
      {"serve", "app::Server::serve(int) const", Fit::ending},
      {"Server::serve(int)", "app::Server::serve(int) const", Fit::ending},
      {"serve(long)", "app::Server::serve(int) const", Fit::none},
      {"app::Server::serve", "app::Server::serve(int) [clone .isra.0]", Fit::whole},
      {"_ZN3app5serveEi", "app::serve(int)", Fit::whole},
      {"pack", "void pack<long>(long, char const*)", Fit::whole},
      {"pack<long>(long,char const*)", "void pack<long>(long, char const*)", Fit::whole},
      {"serve", "(anonymous namespace)::serve()", Fit::whole},
      {"serve", "serve()::{lambda()#1}::operator()() const", Fit::none},
      {"Serve", "main.(*Server).Serve", Fit::ending},
      {"Handler.handle", "com.shop.Handler.handle", Fit::ending},
      {"libapp.so`net.c:serve", "serve", Fit::whole},
  }));
  CAPTURE(typed, name);
  CHECK(TypedFunction(typed).fit(name) == fit);
}

}  // namespace
}  // namespace stacktap::report::testing
