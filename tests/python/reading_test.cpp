// The readers of CPython's structures, against each version's headers and against garbage.
#include <sys/mman.h>

#include <sstream>

#include "agent/sample/own_heap.h"
#include "core/runtimes/python/frames.h"
#include "core/runtimes/python/threads.h"
#include "record/remote/remote_python.h"
#include "tests/python/pythons.h"
#include "tests/support/property.h"

namespace stacktap::test {
namespace {

namespace cpython = runtimes::python;

struct SleepingPython {
  explicit SleepingPython(const std::string& python) : process({python, python_program("cases.py"), "asleep"}) {
    process.wait_for_output("ready");
    REQUIRE(eventually([&] { return proc::parse_blocked_at(proc::read(process.pid(), "syscall")).has_value(); }));
    remote.emplace(process.pid());
    RemotePython found(*remote);
    REQUIRE(found.look_in_all_modules());
    build = *found.build();
  }

  Process process;
  std::optional<RemoteProcess> remote;
  cpython::Build build;
};

TEST_CASE("each version's offsets are those of its headers") {
  WITH_EACH_PYTHON(python);
  const std::string headers = python_setting(python, "INCLUDEPY");
  SKIP_UNLESS(std::filesystem::exists(headers + "/Python.h"), "its headers are not installed");
  const Scratch scratch;
  const Outcome built = run({"gcc", "-w", "-I" + headers, python_program("layout.c"), "-o", scratch / "layout"});
  REQUIRE(built.err.empty());

  const SleepingPython sleeper(python);
  std::istringstream expected(run({scratch / "layout"}).out);
  using Offsets = std::array<std::int32_t, sizeof(cpython::Layout) / sizeof(std::int32_t)>;
  for (const std::int32_t offset : std::bit_cast<Offsets>(sleeper.build.layout)) {
    std::string name;
    std::int32_t value = 0;
    REQUIRE(expected >> name >> value);
    INFO(name);
    CHECK(offset == value);
  }
}

TEST_CASE("lines are those that Python itself gives") {
  WITH_EACH_PYTHON(python);
  const auto minor = static_cast<unsigned>(std::stoi(python_setting(python, "VERSION").substr(2)));
  std::istringstream codes(run({python, python_program("line_tables.py")}).out);
  std::size_t right = 0;
  std::size_t wrong = 0;
  for (std::string code, hex; std::getline(codes, code);) {
    std::istringstream words(code);
    std::uint32_t first_line = 0;
    words >> first_line >> hex;
    std::vector<std::uint8_t> table;
    for (std::size_t at = 1; at < hex.size(); at += 2) table.push_back(std::stoi(hex.substr(at, 2), nullptr, 16));
    for (std::uint32_t offset = 0, line = 0; words >> offset >> line;)
      ++(cpython::line_at(minor, table, first_line, offset) == line ? right : wrong);
  }
  CHECK(right > 1000);
  CHECK(wrong == 0);
}

/// Copies each page that is read of another process to the same address in this one, for good.
class Mirror {
 public:
  explicit Mirror(const RemoteProcess& process) : process_(process) {}

  const std::uint8_t* probed(Address address, std::size_t size) {
    for (Address word = address / 8 * 8; word < address + size; word += 8) {
      words.insert(word);
      const Address page = word / kPageSize * kPageSize;
      if (!pages_.insert(page).second) continue;
      void* copy = mmap(reinterpret_cast<void*>(page), kPageSize, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
      is_sound = is_sound && copy != MAP_FAILED && process_.read(page, {static_cast<std::byte*>(copy), kPageSize});
    }
    return is_sound ? reinterpret_cast<const std::uint8_t*>(address) : nullptr;
  }
  const std::uint8_t* held(Address address, std::size_t size) { return probed(address, size); }

  std::set<Address> words;
  bool is_sound = true;

 private:
  const RemoteProcess& process_;
  std::set<Address> pages_;
};

struct Reading {
  std::string text;
  bool has_loss;
};

template <class Heap>
Reading read_only_thread(const cpython::Build& build, Heap& heap) {
  const Address state =
      cpython::find_thread_state(build, heap, [&](Address found) { return cpython::has_frames(build, heap, found); });
  const cpython::Objects objects(build, heap);
  std::string text;
  const auto add = [&](const cpython::Place& place) {
    std::array<char, 64> buffer;
    const cpython::Text name = objects.string(place.name);
    if (!name || !objects.string(place.file) || objects.line_of(place) == 0) return false;
    const std::string_view qualified = name.to_utf8(buffer);
    text.append(qualified.substr(qualified.rfind('.') + 1)) += ' ';
    return true;
  };
  cpython::FrameChain chain(build, heap, cpython::value_at(heap, state + build.layout.thread_frame));
  while (chain.has_run()) chain.take_run(add, [&] { text += "? "; });
  return {text, chain.loss().has_value()};
}

TEST_CASE("garbage in a real Python's frames gives a loss, and no fault or endless walk") {
  WITH_EACH_PYTHON(python);
  const SleepingPython sleeper(python);
  Mirror mirror(*sleeper.remote);
  const Reading whole = read_only_thread(sleeper.build, mirror);
  SKIP_UNLESS(mirror.is_sound, "this process uses one of its addresses");
  REQUIRE(whole.text == "generator <lambda> asleep <module> ");
  REQUIRE_FALSE(whole.has_loss);

  const std::vector<Address> words(mirror.words.begin(), mirror.words.end());
  std::size_t losses = 0;
  check_property([&] {
    std::vector<std::pair<Address*, Address>> changes;
    for (std::size_t left = 1 + pick(24); left > 0; --left) {
      auto* word = reinterpret_cast<Address*>(words[pick(words.size())]);
      const Address other = words[pick(words.size())];
      const std::array junk{*rc::gen::resize(100, rc::gen::arbitrary<Address>()),
                            Address{pick(4)},
                            other,
                            *reinterpret_cast<const Address*>(other),
                            (other | (kPageSize - 1)) - pick(64),
                            *word ^ Address{1} << pick(64)};
      changes.emplace_back(word, junk[pick(junk.size())]);
    }
    for (auto& [word, value] : changes) std::swap(*word, value);
    agent::OwnHeap heap({});
    const Reading reading = read_only_thread(sleeper.build, heap);
    for (auto change = changes.rbegin(); change != changes.rend(); ++change) *change->first = change->second;
    losses += reading.has_loss ? 1 : 0;
    RC_ASSERT(reading.text.size() < 100 * whole.text.size());
    RC_ASSERT(reading.has_loss || reading.text.find("? ") == std::string::npos);
  });
  CHECK(losses > 50);
  agent::OwnHeap heap({});
  CHECK(read_only_thread(sleeper.build, heap).text == whole.text);
}

}  // namespace
}  // namespace stacktap::test
