// Stacks are whole however compilers, linkers, packagers and servers have laid out code and its unwind rules.
#include <unistd.h>

#include <sstream>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

struct Layout {
  std::string flags;             ///< For both files.
  std::string afterwards = ":";  ///< A command for each file `$f`.
  std::string how = "plain";     ///< See layouts/program.c.
  std::string tool = "objcopy";
  std::string library_flags;
};

constexpr const char* kDebugFrame = "-g -fno-asynchronous-unwind-tables ";
constexpr const char* kSplitOff =
    "objcopy --only-keep-debug --compress-debug-sections $f $f.debug && "
    "objcopy --strip-debug --add-gnu-debuglink=$f.debug $f";

bool has_tool(const std::string& name) { return run({"sh", "-c", "command -v " + name}).status == 0; }

Arguments build(const Scratch& folder, const Layout& layout) {
  const std::string compile = C_COMPILER " -O2 " + layout.flags + " " LAYOUTS_DIR;
  const Outcome built =
      run({"sh", "-ec",
           compile + "/program.c -o program; " + compile + "/library.c -shared -fPIC -o library " +
               layout.library_flags + "; for f in program library; do " + layout.afterwards + "; done"},
          {.directory = folder.path()});
  INFO(built.err);
  REQUIRE(built.status == 0);
  return {folder / "program", folder / "library", layout.how};
}

/// Nearly every stack that ends in `leaf` must have each frame up to the root. One that came before its rules may not.
void check_stacks(const Arguments& options, const Arguments& target) {
  const Scratch folder;
  const Outcome profiled = stacktap(options + Arguments{"-o", "collapsed", "-f", folder / "stacks"} + target);
  const std::string stacks = read_file(folder / "stacks");
  INFO(stacks << profiled.err);
  REQUIRE(profiled.status == 0);
  double whole = 0;
  double all = 0;
  std::istringstream lines(stacks);
  for (std::string line; std::getline(lines, line);) {
    const double weight = line.find("leaf") != std::string::npos ? std::stod(line.substr(line.rfind(' '))) : 0;
    all += weight;
    if (line.starts_with("_start;") && line.find(";main;outer;middle;leaf") != std::string::npos) whole += weight;
  }
  CHECK(whole > 0.9 * all);
}

void check_launched(const Arguments& command, const Arguments& options = {}) {
  check_stacks(Arguments{"run"} + options, Arguments{"--"} + command);
}

TEST_CASE("a stack is whole wherever its unwind rules are") {
  const std::string debug_frame = kDebugFrame;
  const Layout layout = GENERATE_REF(values<Layout>({
      {debug_frame},
      {debug_frame + "-gz=zlib-gnu -fno-dwarf2-cfi-asm"},
      {debug_frame + "-gdwarf-5 -gdwarf64", "objcopy --compress-debug-sections=zstd $f"},
      {debug_frame, kSplitOff},
      {debug_frame + "-Wl,--build-id=none", kSplitOff},
      {debug_frame + "-ffunction-sections -Wl,--gc-sections", ":", "memfd"},
      {"-fexceptions -Wl,--no-eh-frame-hdr"},
      {"-Wl,--no-eh-frame-hdr", ":", "plain", "objcopy", "-Wl,-Ttext-segment=0x3000000000"},
  }));
  CAPTURE(layout.flags, layout.afterwards);
  const Scratch folder;
  check_launched(build(folder, layout));
}

TEST_CASE("a stack is whole whichever tool laid its code out") {
  const Layout layout = GENERATE(values<Layout>({
      {"-fuse-ld=gold", ":", "plain", "ld.gold"},
      {"-fuse-ld=lld -Wl,--no-eh-frame-hdr", ":", "plain", "ld.lld"},
      {"-fuse-ld=mold", ":", "plain", "ld.mold"},
      {"", "patchelf --set-rpath /$(printf %05000d 0) $f", "plain", "patchelf"},
  }));
  CAPTURE(layout.tool);
  SKIP_UNLESS(has_tool(layout.tool), layout.tool << " is not installed");
  const Scratch folder;
  const Arguments command = build(folder, layout);
  check_launched(command + Arguments{"sleeps"}, {"-e", "wall", "-i", "1ms"});
  check_launched(command);
}

TEST_CASE("a running program is attached to, and walked awake and asleep, wherever its code is") {
  const Layout layout = GENERATE(values<Layout>({
      {"", ":", "anonymous"},
      {"-Wl,--build-id=none,-z,noseparate-code", ":", "shared"},
      {"", ":", "memfd"},
      {kDebugFrame, ":", "anonymous"},
      // It is linked above the stack, so it must be loaded lower.
      {"", ":", "plain", "objcopy", "-Wl,-Ttext-segment=0x7ffffffff000"},
  }));
  const bool sleeps = GENERATE(false, true);
  CAPTURE(layout.flags, layout.how, layout.library_flags, sleeps);
  const Scratch folder;
  Process program(build(folder, layout) + (sleeps ? Arguments{"sleeps"} : Arguments{}));
  program.wait_for_output("ready");
  check_stacks({"-e", sleeps ? "wall" : "cpu"}, {program.id()});
  CHECK(program.wait().status == 0);
}

TEST_CASE("root reads the rules of files that were deleted") {
  SKIP_UNLESS(geteuid() == 0, "only root may open a deleted library");
  const Scratch folder;
  Process program(build(folder, {kDebugFrame, ":", "deleted"}));
  program.wait_for_output("ready");
  check_stacks({}, {program.id()});
}

TEST_CASE("a library that is loaded where a closed one was is walked by its own rules") {
  const Outcome outcome = stacktap({"run", "-i", "1ms", "-o", "json", "-f", "/dev/stdout", "--", target("corpus"),
                                    "library_at_a_closed_ones_address"});
  REQUIRE(outcome.status == 0);
  CHECK(JsonReport(outcome.out).rooted_share > 0.9);
}

TEST_CASE("a program that is started through the loader is walked and named") {
  const Scratch folder;
  check_launched(Arguments{"/lib64/ld-linux-x86-64.so.2"} + build(folder, {kDebugFrame}));
}

}  // namespace
}  // namespace stacktap::test
