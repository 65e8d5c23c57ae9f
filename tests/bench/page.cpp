// The HTML page in headless Chromium, as tests/page/measure.js times it.
#include <filesystem>

#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {

void page_section() {
  const auto build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
  output_of(test::run({STACKTAP_SOURCE_DIR "/tests/page/install.sh"}));
  std::istringstream lines(output_of(test::run(
      {"env", "STACKTAP_BUILD_DIR=" + build.string(), "node", STACKTAP_SOURCE_DIR "/tests/page/measure.js"})));
  for (Figure figure; lines >> figure.name >> figure.value >> figure.unit;) {
    figure.target = figure.name == "open" ? at_most(1000) : Target();
    figure.name = "page of 100,000 stacks: " + figure.name;
    print(figure);
  }
}

}  // namespace stacktap::bench
