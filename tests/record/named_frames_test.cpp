// Frames that a runtime names, from the store to a report.
#include "core/store/named_frames.h"

#include <sstream>

#include "record/recorder/recorder.h"
#include "report/report.h"
#include "tests/record/fake_agent.h"

namespace stacktap::test {
namespace {

store::Id named_location(const store::Store& store, const store::FunctionText& text, std::uint32_t line,
                         bool inlined = false) {
  return intern_named_location(store, {intern_function(store, key_of(text), text), line, inlined});
}

std::string rendered(const report::Profile& profile, const report::ReportOptions& options) {
  std::ostringstream out;
  report::render(report::decode_recording(report::encode_recording(profile)), options, out);
  return out.str();
}

TEST_CASE("named frames keep their lines, inlining, origin and thread in a recording") {
  Recorder recorder(store_for({Event::cpu}));
  const store::Store& store = recorder.targets.store;
  const std::array stack{named_location(store, {Language::java, Origin::runtime, "stub"}, 0),
                         named_location(store, {Language::java, Origin::library, "Map.get", "Map.java"}, 9, true),
                         named_location(store, {Language::java, Origin::program, "App.find", "App.java"}, 21, true),
                         named_location(store, {Language::java, Origin::program, "App.main", "App.java"}, 7)};
  const store::Id thread = store.add_thread({.process = 1, .tid = 5, .name = {'p', 'o'}});
  name_thread(store, 1, 5, "an earlier name, which is longer than the next");
  name_thread(store, 1, 5, "pool-12-thread-345678");
  store.add_sample({store.intern_stack(stack).id, thread, Event::cpu}, 1, now(), 0);

  const report::Profile profile = recorder.finish().profile();
  CHECK(rendered(profile, {.output = "collapsed", .tree = {.threads = true, .lines = true}}) ==
        "[pool-12-thread-345678 tid=5];App.main App.java:7;App.find App.java:21;Map.get Map.java:9;stub 1\n");
  CHECK(std::ranges::any_of(profile.locations, [](const auto& location) { return location.functions.size() == 3; }));
  CHECK(rendered(profile, {.output = "collapsed", .filter = {.mine = ""}}) == "App.main;App.find 1\n");
  CHECK_THAT(rendered(profile, {.output = "json"}), Catch::Contains("\"java\""));
}

TEST_CASE("functions without end leave room for native code, and are counted as lost") {
  Recorder recorder(store_for({Event::cpu}));
  const store::Store& store = recorder.targets.store;
  const std::string file(GENERATE(0, 2000), 'x');
  store::Id location = store::kNoId;
  for (int count = 0; count < 5000; ++count)
    location = named_location(store, {.language = Language::python, .name = std::to_string(count), .file = file}, 1);
  CHECK(location == store::kTableFull);
  CHECK(store.intern_location(1, 1) != store::kTableFull);
  CHECK(store.intern_stack(std::array{location}).cut_short);
}

}  // namespace
}  // namespace stacktap::test
