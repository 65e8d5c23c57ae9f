// Names every address of the subject's functions, however it was built.
#include <fcntl.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <set>
#include <sstream>

#include "report/report.h"
#include "report/symbols/elf/disassembler.h"
#include "report/symbols/elf/elf_file.h"
#include "report/symbols/jit_map.h"
#include "report/symbols/symbolizer.h"
#include "tests/symbols/agreement.h"
#include "tests/symbols/workshop.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
using report::Profile;

const std::string kSplit = "; cp app whole; objcopy --only-keep-debug app app.debug; strip app";

class OpenFile {
 public:
  explicit OpenFile(const std::string& path) : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(fd_); }
  [[nodiscard]] int fd() const { return fd_; }

 private:
  int fd_;
};

/// A sample at each byte of the subject's functions, which `nm` finds in `whole` if there is such a file.
report::Snapshot snapshot_of(const Workshop& shop, int fd) {
  report::Snapshot snapshot{.run = {.events = {{"cpu", "nanoseconds"}}}};
  snapshot.modules = {{.path = shop / "app", .build_id = report::ElfFile::borrow(fd).value().build_id(), .fd = fd}};
  std::istringstream symbols(
      shop.shell("nm -S $(ls whole || echo app) | grep -E ' [tT] .*(subject|namesake|other_unit)'"));
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  for (std::string rest; std::getline(symbols >> std::hex >> start >> size, rest);) {
    for (std::uint64_t address = start; address < start + size; ++address) {
      const auto index = static_cast<report::Index>(snapshot.locations.size());
      snapshot.locations.push_back({.module = 0, .address = address});
      snapshot.run.stacks.push_back({index});
      snapshot.run.totals.push_back({.stack = index, .samples = 1, .weight = 1});
    }
  }
  return snapshot;
}

Profile profile_of(const Workshop& shop) { return report::symbolize(snapshot_of(shop, OpenFile(shop / "app").fd())); }

std::string collapsed(const Profile& profile, report::ReportOptions options = {}) {
  options.output = "collapsed";
  options.tree.lines = true;
  std::ostringstream text;
  render(profile, options, text);
  return text.str();
}

TEST_CASE("functions, inlined calls and lines are those of llvm-symbolizer") {
  const std::string all = " main.cpp loop.cpp other.cpp -o app";
  const std::string script =
      GENERATE_COPY(as<std::string>{}, kBuild, kBuild + " -gdwarf-4 -no-pie", kBuild + " -gz -fuse-ld=lld",
                    kBuild + " -flto -fuse-ld=mold", kBuild + " -O0", "clang++ -O2 -gdwarf-4" + all,
                    "clang++ -O2 -gdwarf-5 -ffunction-sections -fuse-ld=lld" + all,
                    "clang++ -O2 -gdwarf-5 -c loop.cpp; g++ -O2 -gdwarf-4 main.cpp other.cpp loop.o -o app",
                    "clang++ -O2 -gdwarf-5 -gsplit-dwarf -c *.cpp; clang++ *.o -o app");
  CAPTURE(script);
  const Workshop shop;
  shop.shell(script);
  const Profile profile = profile_of(shop);
  CHECK_THAT(collapsed(profile), Contains(shop.hot_frames()));
  const Agreement agreement = compare_with_llvm(profile, 0, shop / "app");
  CHECK(agreement.with_inlining > 50);
  CHECK(agreement.differences == std::vector<std::string>());
}

TEST_CASE("debug data gives the same frames wherever and however it is kept") {
  const std::string link = "; objcopy --add-gnu-debuglink=app.debug app";
  const std::string script = GENERATE_COPY(
      kBuild + " -gsplit-dwarf", kBuild + " -gsplit-dwarf -gdwarf-4", kBuild + " -gz=zlib-gnu",
      kBuild + " -Wl,--build-id=0x" + std::string(128, 'a'), kBuild + "; objcopy --compress-debug-sections=zstd app",
      kBuild + "; dwz app", kBuild + "; cp app twin; dwz -m shared.debug -r app twin",
      kBuild + "; cp app twin; dwz -5 -m shared.debug -r app twin", kBuild + kSplit + link,
      kBuild + " -Wl,--build-id=none" + kSplit + link + "; mkdir .debug; mv app.debug .debug");
  CAPTURE(script);
  const Workshop plain;
  plain.shell(kBuild);
  const Workshop shop;
  shop.shell(script);
  const Profile profile = profile_of(shop);
  CHECK(collapsed(profile) == collapsed(profile_of(plain)));
  CHECK(profile.run.notes.empty());
}

TEST_CASE("MiniDebugInfo names a stripped program's functions") {
  const Workshop shop;
  shop.shell(kBuild + kSplit +
             "; strip -g app.debug; xz app.debug; objcopy --add-section .gnu_debugdata=app.debug.xz app");
  CHECK_THAT(collapsed(profile_of(shop)), Contains("subject::outer ") && !Contains("app+0x"));
}

TEST_CASE("a debug file of another build is not used") {
  const Workshop shop;
  const std::string build = kBuild + GENERATE("", " -Wl,--build-id=none");
  shop.shell(build + kSplit + "; objcopy --add-gnu-debuglink=app.debug app; " + build + " -O1 -o app.debug");
  const Profile profile = profile_of(shop);
  std::filesystem::remove(shop / "whole");
  CHECK_THAT(collapsed(profile, {.sources = {.debug_directories = {shop.path()}}}),
             Contains("app+0x") && !Contains("subject"));
}

TEST_CASE("missing parts of the debug data are noted") {
  const Workshop shop;
  const auto [script, cause] =
      GENERATE(table<std::string, std::string>({{" -gsplit-dwarf; rm *.dwo", ".dwo"},
                                                {" -gsplit-dwarf; for f in *.dwo; do rm $f; mkfifo $f; done", ".dwo"},
                                                {"; cp app twin; dwz -m shared -r app twin; cp twin shared", "dwz"}}));
  shop.shell(kBuild + script);
  const Profile profile = profile_of(shop);
  CHECK_THAT(collapsed(profile), Contains("subject::outer "));
  CHECK_THAT(profile.run.notes.at(0), Contains(cause));
}

TEST_CASE("a stripped program's recording is named later, without the program") {
  const Workshop shop;
  shop.shell(kBuild);
  const std::string expected = collapsed(profile_of(shop));
  shop.shell("true" + kSplit);
  const Profile recorded = report::decode_recording(encode_recording(profile_of(shop)));
  shop.shell(std::string("mkdir -p kept/deep; mv ") + GENERATE("whole", "app.debug") + " kept/deep/any-name; rm app");
  CHECK_THAT(collapsed(recorded), !Contains("subject"));
  CHECK(collapsed(recorded, {.sources = {.debug_directories = {shop / "kept"}}}) == expected);
}

TEST_CASE("functions that share folded code are named as such, and aliases are not") {
  const Workshop shop;
  std::ofstream(shop / "twins.c") << R"(
      __attribute__((noinline)) int subject_rest(int x) { return x * 77 + 1; }
      __attribute__((noinline)) int subject_toil(int x) { return x * 77 + 1; }
      __attribute__((noinline)) int subject_read(int x) { return x * 99 + 2; }
      int subject_fetch(int x) __attribute__((weak, alias("subject_read")));
      int main(int count, char** words) { return subject_rest(count) + subject_toil(count) + subject_fetch(count); })";
  const std::string build = GENERATE("clang -g -fuse-ld=lld", "clang -fuse-ld=lld", "clang++ -x c -g -fuse-ld=mold");
  shop.shell(build + " -O2 -ffunction-sections -Wl,--icf=all twins.c -o app");
  std::set<std::string> names;
  for (const report::Function& function : profile_of(shop).functions) names.insert(function.name);
  // mold 2 drops the symbol of a folded function.
  const bool is_dropped = build.ends_with("mold") && shop.shell("nm app").find("subject_toil") == std::string::npos;
  const std::string folded = is_dropped ? "subject_rest" : "subject_rest [shares code with subject_toil]";
  CHECK(names == std::set<std::string>{"subject_read", folded});
}

TEST_CASE("assembly code that states no size is named up to the next symbol, and no further") {
  const Workshop shop;
  std::ofstream(shop / "labels.c") << R"c(
      asm(".text; .globl bare; bare: nop; subject_body: nop; ret; .size subject_body, .-subject_body;"
          "subject_lost: .cfi_startproc; nop; ret; .cfi_endproc; .size subject_lost, .-subject_lost");
      int main(void) { return 0; })c";
  shop.shell("cc labels.c -o whole; strip -N subject_body -N subject_lost whole -o app");
  CHECK_THAT(collapsed(profile_of(shop)), Contains("bare 2\n") && Contains("app+0x"));
}

TEST_CASE("static functions of one name stay apart") {
  const Workshop shop;
  shop.shell(kBuild + GENERATE("", " -g0"));
  CHECK_THAT(collapsed(profile_of(shop)), Contains("namesake (loop.cpp") && Contains("namesake (other.cpp"));
}

TEST_CASE("a Symbolizer keeps its modules open, until their files change") {
  const Workshop shop;
  shop.shell(kBuild);
  report::Symbolizer symbolizer;
  report::Snapshot snapshot;
  {
    const OpenFile app(shop / "app");
    snapshot = snapshot_of(shop, app.fd());
    report::Snapshot first = snapshot;
    first.locations.assign(first.locations.size(), first.locations.back());
    CHECK(symbolizer.symbolize(first).files.size() > 0);
  }
  snapshot.modules[0].fd = -1;
  CHECK(collapsed(symbolizer.symbolize(snapshot)) == collapsed(profile_of(shop)));
  shop.shell(": > app");
  CHECK_THAT(symbolizer.symbolize(snapshot).run.notes.at(0), Contains("could not be read"));
}

TEST_CASE("the last whole entry of a JIT map names an address") {
  const Scratch directory;
  std::ofstream(directory / "map") << "100 10 old\nnonsense\n"
                                   << std::string(3 << 20, '1') << " 1 long\n"
                                   << "0x108 0x8 JS:*new one.js:3\nffffffffffffffff 200 wraps\n110 10 unfinish";
  std::map<std::uint64_t, std::string> names = {{0xff, ""}, {0x100, ""}, {0x10f, ""}, {0x110, ""}};
  report::read_jit_map(OpenFile(directory / "map").fd(), names);
  CHECK(names == decltype(names){{0xff, ""}, {0x100, "old"}, {0x10f, "JS:*new one.js:3"}, {0x110, ""}});
}

TEST_CASE("the C library's string functions split into instructions as objdump splits them") {
  const Workshop shop;
  std::istringstream listing(shop.shell(
      "objdump -d --insn-width=15 $(gcc -print-file-name=libc.so.6) | grep -P ':\\t(62|c4|c5) ' | cut -f2 | sort -u"));
  report::Disassembler disassembler;
  std::size_t count = 0;
  std::vector<std::string> wrong;
  for (std::string line; std::getline(listing, line); ++count) {
    std::istringstream numbers(line);
    std::string bytes;
    for (int byte = 0; numbers >> std::hex >> byte;) bytes += static_cast<char>(byte);
    if (disassembler.decode(bytes + std::string(8, '\x90'), 0, report::Architecture::x86_64).bytes != bytes)
      wrong.push_back(line);
  }
  CHECK(count > 500);
  CHECK(wrong == std::vector<std::string>());
}

}  // namespace
}  // namespace stacktap::test
