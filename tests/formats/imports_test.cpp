#include <fstream>
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>
#include <regex>

#include "report/imports/readers.h"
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

std::string warnings_of(const std::string& bytes) {
  std::string all;
  static_cast<void>(read_any_format(source_of(bytes), [&](const std::string& warning) { all += warning; }));
  return all;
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

TEST_CASE("mangled names are read in every format") {
  CHECK(folded("app 7 1.5: 1 cycles:\n\t30 _ZNK4bank6Ledger3sumEv+0x4 (/app)\n\t20 _RNvCs77_4bank5audit (/app)\n") ==
        "bank::audit;bank::Ledger::sum 1\n");
  CHECK(folded("Call graph:\n  3 Thread_1\n    3 __ZN4bank4openEi  (in app) + 1  [0x10]\n"
               "      3 _$LT$bank..Safe$u20$as$u20$core..ops..Drop$GT$::drop::h5a3b1c9d7e2f4a60  (in app) + 2  [0x20]\n"
               "Binary Images:\n") == "Thread_1;bank::open;<bank::Safe as core::ops::Drop>::drop 3\n");
  CHECK(folded(report(make_profile({{"_ZN4bank4openEi", 1, 1}}), {.output = "pprof"})) == "bank::open 1000000\n");
  const auto [mangled, readable] = GENERATE(table<std::string, std::string>({
      {"_ZN4bank4main17h5a3b1c9d7e2f4a60E", "bank::main"},
      {"_ZN4bank4main17h5a3b1c9d7e2f4a60E.llvm.42", "bank::main"},
      {"bank::main::_$u7b$$u7b$closure$u7d$$u7d$::h5a3b1c9d7e2f4a60", "bank::main::{{closure}}"},
      {"<bank::Safe as Drop>::drop::h5a3b1c9d7e2f4a60", "<bank::Safe as Drop>::drop"},
      {"_$LT$bank..Safe$GT$::open::h5a3b1c9d7e2f4a60 (.llvm.42)", "<bank::Safe>::open"},
      {"_Z3maxIiET_S0_S0_", "max<int>"},
      {"libbank.so`_ZN4bank4openEi+0x1f", "libbank.so`bank::open+0x1f"},
      {"_Z4openi@plt", "open@plt"},
      {"_Z4openi_[i]", "open_[i]"},
      {"_Z3addi;_Z3addd", "add(int);add(double)"},
      {"_Zebra;_Run;Outer$Inner::run;Lambda$1..call;a::hash", "_Zebra;_Run;Outer$Inner::run;Lambda$1..call;a::hash"},
  }));
  CHECK(folded(mangled + " 2\n") == readable + " 2\n");
}

TEST_CASE("what older versions of perf print is read") {
  CHECK(folded("   kworker/0:1-37    [001]    90.000001: sched_switch: to swapper\n\t  c1 schedule ()\n",
               {.tree = {.threads = true}}) == "[kworker/0:1 tid=37];schedule 1\n");
  CHECK(folded("dd 7 cycles:\nc1 copy (/dd)\nb2 main (/dd)\n\ndd 7 cycles:\nb2 main (/dd)\n") ==
        "main 1\nmain;copy 1\n");
  const std::string no_address = "\t" + std::string(17, ' ');
  CHECK(folded("app 7 1.5: 1 cycles:u: \n\t             790 work (/app)\n" + no_address + "add\n" + no_address +
               "Sum::step\n" + no_address + "work\n\t             8ba main (/app)\n") == "main;work;Sum::step;add 1\n");
}

TEST_CASE("formats that are not read are refused by name") {
  for (const char* text : {"--- mutex:\ncycles/second=1\n70 2 @ 0x10 0x20\n", "goroutine profile: total 2\n2 @ 0x10\n",
                           "heap profile: 1: 64 [1: 64] @ heap/1048576\n1: 64 [1: 64] @ 0x10 0x20\n",
                           "heap_v2/524288\n  t*: 1: 64 [0: 0]\n@ 0x10 0x20\n  t*: 1: 64 [0: 0]\n"})
    CHECK_THROWS_WITH(folded(text), Contains("pprof's old (legacy) text format"));
  CHECK_THROWS_WITH(folded(std::string("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0", 17)), Contains("gperftools"));
}

TEST_CASE("two counts on every line are not taken for a name in silence") {
  CHECK_THROWS_WITH(folded("a;b 1 2\na;b;c 3 4\n"), Contains("two counts"));
  CHECK_THAT(warnings_of("a;b 1 2\na;c 3 4\n"), Contains("two counts"));
  CHECK(warnings_of("a;worker 1 2\na;c 4\n").empty());
}

TEST_CASE("an import that would skip most of its lines fails, and names the cause") {
  CHECK_THROWS_WITH(folded("a;b 1\na;c\na;d\n"), Contains("most of its lines") && Contains("line 2: it does not end"));
  CHECK_THROWS_WITH(folded("a;c -1\na;d -2\na;b 1\n"), Contains("line 1: its value is negative"));
  CHECK_THROWS_WITH(folded("app 7 1.5: cycles: 10 main (/app)\nno sample\nnor this\n"), Contains("most of its lines"));
  CHECK(folded("Title\nmore of it\n# a comment\n# another\na;b 1\n") == "a;b 1\n");
}

TEST_CASE("a refusal names the bytes that an editor does not show") {
  const std::string text = sample_file(GENERATE(from_range(kSampleFiles)));
  CAPTURE(text);
  CHECK_THROWS_WITH(folded(replaced(text, " ", "\xc2\xa0")), Contains("no-break space"));
  CHECK_THROWS_WITH(folded(replaced(text, "[0-9]+", "\x1b[32m$&\x1b[0m")), Contains("colour codes"));
  CHECK_THROWS_WITH(folded(text + std::string(3, '\0')), Contains("NUL byte"));
}

TEST_CASE("UTF-16 with a byte-order mark reads like UTF-8") {
  const std::string text = sample_file(GENERATE(from_range(kSampleFiles)));
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char letter : text) {
    little += {letter, '\0'};
    big += {'\0', letter};
  }
  CHECK(folded(little) == folded(text));
  CHECK(folded(big) == folded(text));
  CHECK_THROWS_WITH(folded(little + "x"), Contains("UTF-16"));
}

TEST_CASE("an import keeps the file's units and times") {
  Profile plain = make_profile({{"work", 1, 3}});
  plain.run.events.front().unit = "microseconds";
  CHECK(folded(report(plain, {.output = "pprof"})) == "work 3000000000\n");

  const Profile unordered = decode_recording("a 1 3.0: 1 cycles: 10 late (/a)\na 2 1.0: 1 cycles: 20 early (/a)\n");
  REQUIRE(unordered.run.timeline.size() == 2);
  CHECK(unordered.run.timeline.front().time == 0);

  const std::string sample =
      "Analysis of sampling a (pid 1) every 2 milliseconds\nCall graph:\n  5 Thread_1\nBinary Images:\n";
  CHECK(decode_recording(sample).run.duration == 10'000'000);
  CHECK_THROWS_WITH(folded("a;b 1\na;c 2\na;d 1,5\n"), Contains("line 3") && Contains("comma"));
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

TEST_CASE("perf script without headings keeps the samples after many mappings, and after a listing") {
  const std::string samples = "\n\t10 leaf (/a)\n\t20 main (/a)\n\n\t30 other (/a)\n\t20 main (/a)\n";
  std::string mappings;
  while (mappings.size() < 300'000) mappings += "PERF_RECORD_MMAP2 7/7: [0x400000(0x1000) @ 0 08:01 12 0]: r-xp /a\n";
  CHECK(folded(mappings + samples) == folded(samples));
  CHECK(folded(samples + "\tmain+0x10:\n\t0000000000000020\tinsn: 90\n" + samples) == folded(samples + samples));
}

}  // namespace
}  // namespace stacktap::report::testing
