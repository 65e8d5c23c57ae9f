// libFuzzer's entries. FUZZ_TARGET names the target, and FUZZ_CORPUS a directory for its seeds.
#include <unistd.h>

#include <fstream>

#include "tests/fuzz/targets.h"

namespace {

stacktap::fuzz::Target& chosen_target() {
  static stacktap::fuzz::Target target;
  return target;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace stacktap::fuzz;
  std::vector<Target> targets = file_targets();
  std::ranges::move(control_targets(), std::back_inserter(targets));
  std::ranges::move(store_targets(), std::back_inserter(targets));
  const char* name = std::getenv("FUZZ_TARGET");
  const auto target = std::ranges::find(targets, name == nullptr ? "" : name, &Target::name);
  if (target == targets.end()) {
    for (const Target& each : targets) std::puts(each.name.c_str());
    std::exit(name == nullptr ? 0 : 2);
  }
  require(!target->names_processes || getpid() == 1,
          "it runs in a PID namespace of its own, as scripts/fuzz.sh has it");
  if (const char* corpus = std::getenv("FUZZ_CORPUS")) {
    for (std::size_t seed = 0; seed < target->seeds.size(); ++seed)
      std::ofstream(std::string(corpus) + "/seed-" + std::to_string(seed)) << target->seeds[seed];
  }
  chosen_target() = *target;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen_target().run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
