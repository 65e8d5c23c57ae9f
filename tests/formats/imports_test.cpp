#include <fstream>
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>
#include <regex>

#include "report/recording/gzip.h"
#include "tests/report/profile_builder.h"
#include "tests/support/property.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

const std::vector<std::string> kSampleFiles{"stacks.folded", "perf-script.txt", "macos-sample.txt"};

std::string sample_file(const std::string& name) {
  std::ifstream file(SAMPLE_FILES "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string folded(const std::string& bytes, ReportOptions options = {}) {
  options.output = "collapsed";
  options.total = true;
  return report(decode_recording(bytes), options);
}

std::string replaced(const std::string& text, const char* pattern, const char* by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

TEST_CASE("folded stacks keep names with blanks, digits and parentheses") {
  CHECK(folded(sample_file("stacks.folded")) ==
        "main;worker 7 30\nmain;parse 5\nmain;Box<void (long)>::run() 4\nmain;walk;walk;walk 1\n");
  CHECK(folded("a;b 0.25\na;b 1.5\n") == "a;b 1.75\n");
}

TEST_CASE("perf script's samples weigh their periods, and its events stay apart") {
  const std::string text = sample_file("perf-script.txt");
  CHECK(folded(text) == "main;memcpy 1000\nmain;Box<void (long)>::run() 1\n");
  CHECK(folded(text, {.event = "page-faults"}) == "main 7\n");
  CHECK(folded(text, {.tree = {.threads = true, .modules = true}, .time = {.to = "0.25"}}) ==
        "[io pool 2 tid=402];app`main;app`Box<void (long)>::run() 1\n");
}

TEST_CASE("in a macOS report, self is a count less its children's, and waiting is hidden") {
  const std::string text = sample_file("macos-sample.txt");
  CHECK_THAT(folded(text), Contains(";start;main 10\n") && Contains(";main;-[NoteList reload:animated:] 15\n") &&
                               Contains(";Box<void (long)>::run() 45\n") && !Contains("_trap") &&
                               Contains("Thread_12;thread_start;closure #1 in Store.save(to:) 20\n"));
  CHECK_THAT(folded(text, {.tree = {.modules = true}, .filter = {.show_idle = true}}),
             Contains(";libsystem_kernel`__psynch_cvwait 80\n"));
  CHECK_THAT(report(decode_recording(text), {.output = "summary"}), Contains("110 of 200 samples"));
}

TEST_CASE("a pprof with four value types gives its named default") {
  std::string bytes;
  protozero::pbf_writer profile(bytes);
  const auto add = [&](unsigned field, std::initializer_list<std::uint64_t> numbers) {
    protozero::pbf_writer message(profile, field);
    unsigned next = 0;
    for (const std::uint64_t number : numbers) message.add_uint64(++next, number);
  };
  for (const std::uint64_t type : {1, 2, 3, 4}) add(1, {type, type % 2 == 0 ? 6U : 5U});
  {
    protozero::pbf_writer sample(profile, 2);
    sample.add_uint64(1, 9);
    for (const std::int64_t value : {10, 2000, 3, 400}) sample.add_int64(2, value);
  }
  {
    protozero::pbf_writer location(profile, 4);
    location.add_uint64(1, 9);
    protozero::pbf_writer(location, 4).add_uint64(1, 5);
  }
  add(5, {5, 7});
  for (const char* text :
       {"", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "count", "bytes", "grow"})
    profile.add_string(6, text);
  profile.add_int64(14, 2);
  CHECK(folded(gzip(bytes)) == "grow 2000\n");
  CHECK(folded(bytes, {.event = "inuse_space"}) == "grow 400\n");
}

TEST_CASE("a text file as people save it reads like a clean one") {
  const std::string text = sample_file(GENERATE(from_range(kSampleFiles)));
  for (const std::string& saved : {replaced(text, "\n", "\r\n"), "\xef\xbb\xbf" + text, "\n \n" + text + "\n\n",
                                   "Profile of the checkout service\n\n" + text, replaced(text, "\n", "  \n"),
                                   text.substr(0, text.find_last_not_of('\n') + 1), gzip(text)}) {
    CAPTURE(saved);
    CHECK(folded(saved) == folded(text));
  }
}

TEST_CASE("a cut or malformed file names the line and the cause") {
  const std::string macos = sample_file("macos-sample.txt");
  CHECK_THROWS_WITH(folded(macos.substr(0, macos.find("    100 Thread_12"))), Contains("line 12") && Contains("cut"));
  CHECK_THROWS_WITH(folded(replaced(macos, "! 45", "!   45")), Contains("line 11") && Contains("level"));
  CHECK_THROWS_WITH(folded(replaced(macos, "! 45", "! 61")), Contains("line 11"));
  const std::string perf = sample_file("perf-script.txt");
  CHECK_THROWS_WITH(folded(perf.substr(0, perf.find("libc.so"))), Contains("line 6") && Contains("cut"));
  std::string deep;
  for (int frame = 0; frame < 1'000'000; ++frame) deep += "f;";
  CHECK_THROWS_WITH(folded(deep + "f 1\n"), Contains("line 1") && Contains("deeper"));
}

TEST_CASE("a mutated text is refused, or gives a profile that a recording keeps") {
  int opened = 0;
  test::check_property([&] {
    std::string text = sample_file(kSampleFiles[test::pick(kSampleFiles.size())]);
    for (std::size_t edits = 1 + test::pick(4); edits > 0; --edits) {
      text.replace(test::pick(text.size()), test::pick(4), text.substr(test::pick(text.size()), test::pick(8)));
    }
    Profile profile;
    try {
      profile = decode_recording(text);
    } catch (const std::runtime_error&) {
      return;
    }
    ++opened;
    RC_ASSERT(folded(encode_recording(profile)) == folded(text));
  });
  CHECK(opened > 100);
}

TEST_CASE("export and then import keeps every total") {
  const auto totals = [](const Profile& profile) {
    std::map<std::string, std::pair<double, double>> by_name;
    const auto json = nlohmann::json::parse(report(profile, {.output = "json"}));
    for (const auto& function : json["functions"]) by_name[function["name"]] = {function["self"], function["total"]};
    return by_name;
  };
  for (const char* format : {"pprof", "collapsed"}) {
    CAPTURE(format);
    CHECK(totals(decode_recording(report(typical_profile(), {.output = format, .total = true}))) ==
          totals(typical_profile()));
  }
}

}  // namespace
}  // namespace stacktap::report::testing
