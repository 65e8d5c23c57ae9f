#include <fstream>
#include <sstream>

#include "core/runtimes/go/walker.h"
#include "report/model/profile.h"
#include "report/symbols/module_symbols.h"
#include "tests/runtimes/programs.h"
#include "tests/support/process.h"
#include "tests/support/property.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using unwind::Address;

struct GoFile {
  explicit GoFile(const std::string& path) : symbols({path}, report::ElfFile::open(path), std::nullopt, debug_files) {}
  report::DebugFiles debug_files;
  report::ModuleSymbols symbols;
};

/// A module with some of its words replaced.
class DamagedImage final : public unwind::Memory {
 public:
  explicit DamagedImage(unwind::Memory& image) : image_(image) {}
  virtual ~DamagedImage() = default;

  bool read(Address address, Address& value) override {
    reads.push_back(address);
    const auto found = changes.find(address);
    if (!image_.read(address, value)) return false;
    value ^= found == changes.end() ? 0 : found->second;
    return true;
  }

  std::map<Address, Address> changes;
  std::vector<Address> reads;

 private:
  unwind::Memory& image_;
};

void check_go_names(const std::string& version) {
  const std::string path = program(version + "_stripped");
  SKIP_UNLESS(!path.empty(), "there is no " + version + " Go");
  const std::string printed = run({path, "callers", "1"}).err;
  GoFile file(path);
  std::istringstream lines(printed);
  std::string ours;
  std::size_t most_inlined = 0;
  // The runtime gives each inlined call an address of its own, at which the calls inside it are no longer seen.
  for (std::string address, rest; lines >> address && std::getline(lines, rest);) {
    file.symbols.resolve({std::stoul(address)});
    const report::CodeFrames& frames = file.symbols.frames_at(std::stoul(address));
    most_inlined = std::max(most_inlined, frames.size() - 1);
    REQUIRE(frames[0].line.file != nullptr);
    CHECK(frames[0].function->language == report::kGoLanguage);
    ours += address + ' ' + frames[0].function->name + ' ' + *frames[0].line.file + ':' +
            std::to_string(frames[0].line.number) + '\n';
    if (frames[0].function->name != "main.inner") continue;
    REQUIRE(frames.size() == 3);
    CHECK(frames[1].function->name == "main.outer");
    CHECK(frames[1].line.number == frames[0].line.number + 1);
  }
  CHECK(ours == printed);
  CHECK(most_inlined == 2);
  CHECK(file.symbols.notes().empty());
}

}  // namespace

TEST_CASE("names and lines of the installed Go are those of its runtime") { check_go_names("installed"); }
TEST_CASE("names and lines of the newest Go are those of its runtime") { check_go_names("newest"); }

TEST_CASE("a Go table of another format gets a note and no names") {
  SKIP_UNLESS(!program("installed_stripped").empty(), "Go is not installed");
  std::string bytes = read_file(program("installed_stripped"));
  const auto original = report::ElfFile::open(program("installed_stripped"));
  bytes[original->section(".gopclntab")->header.sh_offset] = '\xf2';
  const Scratch scratch;
  std::ofstream(scratch / "future") << bytes;

  GoFile file(scratch / "future");
  const Address address = original->section(".text")->header.sh_addr;
  file.symbols.resolve({address});
  CHECK(file.symbols.frames_at(address).back().function->name.empty());
  REQUIRE(file.symbols.notes().size() == 1);
  CHECK_THAT(file.symbols.notes()[0], Catch::Contains("no table of functions that stacktap can read"));
}

TEST_CASE("damage to a Go table costs bounded work and gives bounded answers") {
  SKIP_UNLESS(!program("installed_stripped").empty(), "Go is not installed");
  report::FileImage image(*report::ElfFile::open(program("installed_stripped")));
  const auto sound = runtimes::go::find_table(image.module(), image);
  REQUIRE(sound);
  // Only the moduledata is left to search, since the search is most of the time.
  std::vector<Elf64_Phdr> segments(image.module().segments.begin(), image.module().segments.end());
  for (Elf64_Phdr& segment : segments) segment.p_flags &= ~PF_W;
  segments.push_back({.p_type = PT_LOAD, .p_flags = PF_W, .p_vaddr = sound->module_data, .p_filesz = 512});

  check_property([&] {
    const auto code = runtimes::go::Table(*sound, image).function(pick(sound->function_count))->code;
    const Address address = code.start + pick(code.end - code.start);
    DamagedImage damaged(image);
    std::size_t first_read_for_address = 0;
    const auto look_up = [&] {
      const auto layout = runtimes::go::find_table({0, segments}, damaged);
      if (!layout) return;
      report::CodePool pool;
      report::GoSymbols symbols(*layout, damaged, pool);
      first_read_for_address = damaged.reads.size();
      const report::CodeFrames frames = symbols.frames_at(address);
      RC_ASSERT(frames.size() <= report::kMostInlinedGoCalls + 1);
      for (const report::CodeFrame& frame : frames) RC_ASSERT(frame.function->name.size() <= report::kLongestGoName);

      runtimes::go::Walker walker(*layout, damaged);
      const auto rule = walker.rule_at(address);
      if (!rule || rule->kind == unwind::RuleKind::root) return;
      RC_ASSERT(rule->offset >= 8 && rule->offset % 8 == 0);
    };
    look_up();
    const std::vector<Address> reads = std::exchange(damaged.reads, {});
    for (std::size_t count = 1 + pick(4); count > 0; --count) {
      const std::size_t from = pick(4) == 0 ? 0 : first_read_for_address;
      damaged.changes[reads[from + pick(reads.size() - from)]] = Address{1 + pick(255)} << (8 * pick(8));
    }
    look_up();
    RC_ASSERT(damaged.reads.size() < 1'000'000U);
  });
}

}  // namespace stacktap::test
