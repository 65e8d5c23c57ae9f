#define ZLIB_CONST
#include <zlib.h>

#include <catch2/catch.hpp>
#include <random>
#include <sstream>

#include "report/model/merger.h"
#include "report/model/stack_interner.h"
#include "report/recording/gzip.h"
#include "tests/report/profile_builder.h"
#include "tests/report/recording_bytes.h"
#include "tests/support/property.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;
using test::check_property;
using test::pick;

std::string every_view(const Profile& profile) {
  ReportOptions options{.output = "overview,summary,flat,traces,tree,collapsed",
                        .tree = {.threads = true, .modules = true}};
  const std::string text = report(profile, options);
  options.output = "json";
  return text + report(profile, options);
}

/// What no view shows, in words that do not depend on the order of the tables.
std::string timeline_text(const Profile& profile) {
  std::ostringstream text;
  for (const TimedSample& sample : profile.run.timeline) {
    const Total& total = profile.run.totals[sample.total];
    text << sample.time << ' ' << sample.weight << ' ' << sample.cpu << ' ' << total.thread << ' ' << total.weight;
    for (Index node = total.stack; node != kNone; node = profile.run.stacks[node].parent) {
      text << ' ' << profile.locations[profile.run.stacks[node].location].address;
    }
    text << '\n';
  }
  return text.str();
}

Profile arbitrary_profile() {
  const std::vector<std::string> frames = {"main", "f", "a.so`f", "a.so`a.so+0x10", "[truncated]", "\xff;\n"};
  std::vector<Stack> stacks(pick(12));
  for (Stack& stack : stacks) {
    for (std::size_t depth = pick(6); depth > 0; --depth) stack.frames += frames[pick(frames.size())] + '|';
    stack.samples = pick(4);
    stack.milliseconds = pick(50);
    stack.thread = static_cast<Index>(pick(4)) - 1;
  }
  return make_profile(stacks);
}

Profile merge(const std::vector<Profile>& profiles) {
  Merger merger;
  for (const Profile& profile : profiles) merger.add(profile);
  return std::move(merger).finish();
}

TEST_CASE("a recording keeps all of a profile") {
  check_property([] {
    const Profile profile = arbitrary_profile();
    const Profile decoded = decode_recording(encode_recording(profile));
    RC_ASSERT(every_view(decoded) == every_view(profile));
    RC_ASSERT(timeline_text(decoded) == timeline_text(profile));
  });
}

TEST_CASE("a recording keeps events, labels, modules and inlined functions") {
  Profile profile = make_profile({{"main|outer", 2, 8}, {"inner", 3, 1}});
  profile.run.events.push_back({"alloc", "bytes", 512});
  profile.run.labels = {{}, {{"state", "asleep"}, {"route", ""}}};
  profile.run.totals[1].event = profile.run.totals[1].labels = 1;
  profile.locations[1].functions = {2, 1};
  profile.modules[0].kind = ModuleKind::generated;

  const Profile decoded = decode_recording(encode_recording(profile));
  CHECK(report(decoded, {.output = "collapsed"}) == "main;outer;inner [inlined] 2\n");
  CHECK(report(decoded, {.output = "collapsed", .event = "alloc", .total = true}) == "inner 1000000\n");
  CHECK(decoded.run.labels.at(decoded.run.totals[1].labels) == profile.run.labels[1]);
  CHECK(decoded.modules[0].kind == ModuleKind::generated);
  CHECK(decoded.modules[0].build_id == "ab12");
  CHECK(timeline_text(decoded) == timeline_text(profile));
}

TEST_CASE("a recording of format version 1 still opens") {
  const Profile profile = read_profiles(std::vector<std::string>{VERSION_1_RECORDING});
  Profile expected = typical_profile();
  expected.run.method = Method::agent;  // There was no other way to sample.
  CHECK(every_view(profile) == every_view(expected));
  CHECK(timeline_text(profile) == timeline_text(expected));
}

TEST_CASE("a recording from aarch64 opens, and keeps its own instructions through a merge") {
  const Profile profile = decode_recording(
      encode_recording(read_profiles(std::vector<std::string>{VERSION_1_RECORDING, AARCH64_RECORDING})));
  CHECK_THAT(report(profile, {.output = "flat"}), Contains("331 ms       72  spin"));
  CHECK_THAT(report(profile, {.output = "source=20", .sources = {.assembly = true}}), Contains("mul x0, x0, x2"));
}

TEST_CASE("a mutated recording is refused, or opens as a sound profile") {
  const std::vector<std::string> recordings = {
      gunzip(contents_of(VERSION_1_RECORDING)), unpacked(encode_recording(typical_profile())),
      unpacked(recording_of(parts_of(typical_profile(), {50 * kMillisecond, 120 * kMillisecond})))};
  int refused = 0;
  int opened = 0;
  check_property([&] {
    const std::string& message = recordings[pick(recordings.size())];
    std::string mutated = message;
    for (std::size_t edits = 1 + pick(3); edits > 0; --edits) {
      mutated[pick(mutated.size())] = static_cast<char>(pick(pick(2) == 0 ? 16 : 256));
    }
    Profile profile;
    try {
      profile = decode_recording(gzip(with_checksums(mutated)));
    } catch (const std::runtime_error&) {
      ++refused;
      return;
    }
    ++opened;
    RC_ASSERT(timeline_text(decode_recording(encode_recording(profile))) == timeline_text(profile));
    RC_ASSERT(!every_view(merge({profile, profile})).empty());
  });
  CHECK(refused > 50);
  CHECK(opened > 50);
}

TEST_CASE("a file that is not a whole recording is refused with the cause") {
  const std::string recording = encode_recording(typical_profile());
  for (std::size_t size = 2; size < recording.size(); ++size) {
    CHECK_THROWS_WITH(decode_recording(recording.substr(0, size)), Contains("cut short"));
  }
  std::string flipped = recording;
  flipped[flipped.size() - 6] ^= 1;
  CHECK_THROWS_WITH(decode_recording(flipped), Contains("damaged"));
  CHECK_THROWS_WITH(decode_recording(recording + recording), Contains("more bytes"));
  CHECK_THROWS_WITH(decode_recording(contents_of(VERSION_1_RECORDING) + recording), Contains("more bytes"));
  CHECK_THROWS_WITH(decode_recording(recording + contents_of(VERSION_1_RECORDING)), Contains("more bytes"));
  CHECK_THROWS_WITH(decode_recording(plain_body({.version = 3}, "")), Contains("version 3") && Contains("upgrade"));
  CHECK_THROWS_WITH(decode_recording(""), Contains("empty"));
  CHECK_THROWS_WITH(decode_recording("Dear reader,\n"), Contains("not a stacktap recording"));
  CHECK_THROWS_WITH(decode_recording(gzip("Dear reader,\n")), Contains("not a stacktap recording"));
  CHECK_THROWS_WITH(decode_recording(gzip("\xc0\x3e\x03")), Contains("version 3") && Contains("upgrade"));
  CHECK_THROWS_WITH(read_profiles(std::vector<std::string>{"/no/such.stacktap"}),
                    Contains("/no/such.stacktap: No such file"));
}

TEST_CASE("a gzip bomb is refused") {
  // A gzip header, then over and over one deflate block that stands for a mebibyte of zeros.
  const std::string zeros(1 << 20, '\0');
  std::string block(zeros.size() / 100, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(zeros.data()),
                  .avail_in = static_cast<uInt>(zeros.size()),
                  .next_out = reinterpret_cast<Bytef*>(block.data()),
                  .avail_out = static_cast<uInt>(block.size())};
  REQUIRE(deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  REQUIRE(deflate(&stream, Z_FULL_FLUSH) == Z_OK);
  block.resize(stream.total_out);
  deflateEnd(&stream);
  std::string bomb = gzip("").substr(0, 10);
  for (int mebibyte = 0; mebibyte < 256; ++mebibyte) bomb += block;
  CHECK_THROWS_WITH(gunzip(bomb), Contains("expands to more than"));
  CHECK_THROWS_WITH(decode_recording(bomb), Contains("neither text"));

  // Nor may a label promise one, in one body or in many.
  const auto promise = [](std::uint32_t sequence, std::uint64_t size) {
    std::string label = pack_body({.sequence = sequence}, "", Compression::small);
    std::memcpy(&label[label.find("stacktap") + 8 + offsetof(BodyLabel, size)], &size, sizeof size);
    return with_checksums(label);
  };
  CHECK_THROWS_WITH(decode_recording(promise(0, 200 << 20)), Contains("expands to more than"));
  CHECK_THROWS_WITH(decode_recording(promise(0, 100 << 20) + promise(1, 100 << 20)), Contains("expands to more than"));
}

TEST_CASE("a stack past the depth limit is refused") {
  Profile profile = make_profile({{"f", 1, 4}});
  for (Index node = 0; node < kMaxStackDepth; ++node) profile.run.stacks.push_back({.location = 0, .parent = node});
  profile.run.totals[0].stack = kMaxStackDepth - 1;
  CHECK(decode_recording(encode_recording(profile)).run.stacks.size() == kMaxStackDepth);
  profile.run.totals[0].stack = kMaxStackDepth;
  CHECK_THROWS_WITH(decode_recording(encode_recording(profile)), Contains("deeper than 65536"));
}

TEST_CASE("a further sample of a known stack takes at most 6 bytes") {
  constexpr std::size_t kSamples = 20'000;
  Profile profile = make_profile(std::vector<Stack>(200, {"main|f", 0, 4}));
  const std::size_t size_before = encode_recording(profile).size();
  std::mt19937 random(1);
  for (std::uint64_t sample = 0; sample < kSamples; ++sample) {
    profile.run.timeline.push_back({.time = sample * 4 * kMillisecond + random() % 20'000,
                                    .weight = 4 * kMillisecond - 10'000 + random() % 20'000,
                                    .total = static_cast<Index>(random() % 200),
                                    .cpu = static_cast<Index>(random() % 2)});
  }
  CHECK(encode_recording(profile).size() - size_before <= 6 * kSamples);
}

TEST_CASE("the stack interner numbers any pairs as a map does") {
  check_property([] {
    StackInterner interner;
    std::map<std::pair<Index, Index>, Index> model;
    for (int step = 0; step < 100; ++step) {
      const std::pair pair(static_cast<Index>(pick(model.size() + 3)) - 1, static_cast<Index>(pick(2)));
      RC_ASSERT(interner.intern(pair.first, pair.second) == model.try_emplace(pair, model.size()).first->second);
    }
  });
}

TEST_CASE("merging adds up equal stacks, whatever their addresses and builds") {
  const Profile first = make_profile({{"main|f", 2, 8}, {"main|a.so`a.so+0x10", 1, 4}});
  Profile second = make_profile({{"main|a.so`a.so+0x10", 2, 8}, {"main|f", 3, 12}});
  second.run.start_time += 3000 * kMillisecond;
  const Profile merged = merge({second, first});
  CHECK(report(merged, {.output = "collapsed"}) == "main;f 5\nmain;a.so+0x10 3\n");
  CHECK(merged.run.duration == 5000 * kMillisecond);
  CHECK(merged.run.timeline.at(3).time == 3000 * kMillisecond);

  for (Module& module : second.modules) module.build_id = "cd34";
  const std::string flat = report(merge({first, second}), {.output = "flat"});
  CHECK(split(flat, '\n').size() == 5);  // The heading, main, f, and an offset in each build.
}

TEST_CASE("merging stores a repeated stack once, and never adds up different events") {
  Profile other = typical_profile();
  other.run.events[0].name = "wall";
  const Profile merged = merge({typical_profile(), other, typical_profile()});
  CHECK(merged.run.stacks.size() == other.run.stacks.size());
  CHECK_THAT(report(merged, {}), Contains("350 samples") && Contains("6 lost"));
  CHECK_THAT(report(merged, {.event = "wall"}), Contains("175 samples") && Contains("3 lost"));
}

}  // namespace
}  // namespace stacktap::report::testing
