// The HotSpot walker, on JVMs that are stopped and stepped.
#include <csignal>
#include <random>

#include "record/remote/remote_jvm.h"
#include "tests/runtimes/jvms.h"
#include "tests/runtimes/stopped_threads.h"
#include "tests/support/property.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

namespace hotspot = runtimes::hotspot;

void check_java_steps(const std::string& which, const std::string& mode, const Arguments& flags) {
  const Walks walks = walk_running(java_work(which, mode, flags), "Work." + mode + '_', 1500);
  for (const Stacks* stacks : {&walks.stopped, &walks.sampled}) {
    Stacks wrong;
    Stacks truncated;
    for (const auto& [stack, count] : *stacks) {
      if (!has_right_callers(stack)) wrong[stack] = count;
      if (stack.starts_with("[truncated]")) truncated[stack] = count;
    }
    INFO(mode << ' ' << (flags.empty() ? "" : flags.front()) << ", truncated:\n" << truncated.text());
    CHECK(wrong.text().empty());
    CHECK(stacks->share(";call_stub;java.lang.Thread.run;.*;Work.repeat;.*;Work." + mode + ';', "Work." + mode + '_') >=
          0.95);
  }
}

/// A process's memory, in which one word in `rarity` is junk, and the same junk each time.
class SpoiledMemory final : public unwind::Memory {
 public:
  SpoiledMemory(unwind::Memory& real, std::uint64_t seed, std::uint64_t rarity)
      : real_(real), seed_(seed), rarity_(rarity) {}
  virtual ~SpoiledMemory() = default;

  bool read(Address address, Address& value) override {
    ++reads;
    if (!real_.read(address, value)) return false;
    const std::uint64_t junk = store::mix(store::mix(seed_, address), seed_);
    if (junk / 8 % rarity_ != 0) return true;
    const std::array<Address, 8> choices{0,       ~Address{0},  junk,       junk % 256,
                                         address, address + 16, value + 16, value ^ Address{1} << (junk >> 58U)};
    value = choices[junk % 8];
    return true;
  }

  std::uint64_t reads = 0;

 private:
  unwind::Memory& real_;
  std::uint64_t seed_;
  std::uint64_t rarity_;
};

class CheckedFrames final : public hotspot::FrameSink {
 public:
  virtual ~CheckedFrames() = default;

  store::Id intern_frame(const store::FunctionText& function, std::uint32_t /*line*/, bool /*inlined*/) override {
    RC_ASSERT(!function.name.empty() && function.name.size() + function.file.size() < store::kMostFunctionText);
    return ++given_;
  }

  void add_frames(std::span<const store::Id> locations, Address sp) override {
    RC_ASSERT(!locations.empty() && sp >= last_sp);
    for (const store::Id location : locations) RC_ASSERT(location != store::kNoId && location <= given_);
    last_sp = sp;
    frames += locations.size();
  }

  Address last_sp = 0;
  std::size_t frames = 0;

 private:
  store::Id given_ = 0;
};

void check_walks_of_garbage(const std::string& which) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  const Process process(java_work(which, "sleep"));
  process.wait_for_output("ready");
  RemoteProcess remote(process.pid());
  RemoteWalker walker(remote);
  // The frames of the worker, from which the walks start.
  RemoteStack worker;
  REQUIRE(eventually([&] {
    return std::ranges::any_of(proc::threads_of(process.pid()), [&](pid_t tid) {
      const auto call = proc::blocked_at(tid);
      worker = call ? walker.walk_sleeper(call->pc, call->sp) : RemoteStack();
      return worker.rooted && std::ranges::any_of(worker.frames, [](const RemoteFrame& frame) {
               return frame.function && frame.function->name == "Work.sleep";
             });
    });
  }));
  kill(process.pid(), SIGSTOP);

  RemoteMemory memory(remote.memory_file());
  hotspot::Exports exports{};
  for (RemoteModule* module : remote.modules()) {
    if (module->file_name() != hotspot::kLibraryName) continue;
    std::ranges::transform(hotspot::kExportNames, exports.begin(),
                           [&](const char* name) { return module->address_of(name); });
  }
  hotspot::Layout layout{};
  REQUIRE(read_layout(exports, memory, layout) == hotspot::Detection::known);
  CHECK(layout.stub_list_at != 0);
  CHECK(layout.collections_at != 0);

  SECTION("another version is not guessed at") {
    const std::int32_t version = 26;
    REQUIRE(remote.write(layout.version_at, bytes_of(version)));
    RemoteJvm jvm(remote);
    CHECK_FALSE(jvm.find());
    CHECK(jvm.unknown_version() == "HotSpot 26");
    REQUIRE(remote.write(layout.version_at, bytes_of(layout.version)));
  }

  const Address bottom = worker.frames.front().sp;
  const Address words = (worker.frames.back().sp - bottom) / unwind::kWord;
  std::vector<Address> returns;  // Where the stack has one into Java.
  for (Address slot = bottom; slot < worker.frames.back().sp; slot += unwind::kWord) {
    if (layout.has_code_at(memory.value_at<Address>(slot))) returns.push_back(slot);
  }
  const auto sites = std::make_unique<hotspot::SiteCache>();
  CheckedFrames sink;
  std::uint32_t tag = 0;
  check_property([&] {
    constexpr std::uint64_t kMostReads = 20'000'000;
    std::mt19937_64 random(pick(1U << 30U));
    SpoiledMemory spoiled(memory, random(), 1U << (1 + random() % 10));
    const Address slot = returns[random() % returns.size()];
    unwind::Frame frame{memory.value_at<Address>(slot), slot + unwind::kWord,
                        memory.value_at<Address>(slot - unwind::kWord)};
    const bool interrupted = random() % 2 == 0;
    if (const hotspot::CodeHeap& heap = layout.heaps[random() % layout.heaps.size()]; interrupted && heap.start != 0)
      frame.pc = heap.start + random() % (1U << 18U);
    unwind::Registers leaf = unwind::Registers::of_frame(frame.pc, frame.sp, frame.fp);
    for (const unsigned number : {0U, 3U, 13U})
      leaf.values[number] = memory.value_at<Address>(bottom + random() % words * unwind::kWord);
    sink.last_sp = 0;
    const auto result = hotspot::Walker({layout, *sites, ++tag}, spoiled, spoiled, leaf, sink).run(frame, interrupted);
    RC_ASSERT(spoiled.reads < kMostReads);
    RC_ASSERT(!(result.left_java && result.loss.has_value()));

    hotspot::Layout junk{};
    if (tag % 50 == 0 && read_layout(exports, spoiled, junk) == hotspot::Detection::known) {
      RC_ASSERT(junk.code_start < junk.code_end);
    }
  });
  CHECK(sink.frames > 200);
}

void check_java_walks(const std::string& which) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  check_java_steps(which, "calls", {"-Xint"});
  // The methods of one class stay interpreted, so that adapters run too.
  check_java_steps(which, "calls",
                   {"-Xcomp", "-XX:-TieredCompilation", "-XX:-Inline", "-XX:CompileCommand=compileonly,Work*::calls*",
                    "-XX:CompileCommand=exclude,Work$Ball::*"});
}

}  // namespace

TEST_CASE("the installed JVM is walked rightly at each instruction") { check_java_walks("installed"); }
TEST_CASE("the newest JVM is walked rightly at each instruction") { check_java_walks("newest"); }
TEST_CASE("a walk of junk in the installed JVM ends") { check_walks_of_garbage("installed"); }
TEST_CASE("a walk of junk in the newest JVM ends") { check_walks_of_garbage("newest"); }

}  // namespace stacktap::test
