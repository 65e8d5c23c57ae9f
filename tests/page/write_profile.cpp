// write_profile typical | odd | lines SOURCE | large STACKS SAMPLES: prints a recording for the browser tests.
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/page/profiles.h"
#include "tests/report/profile_builder.h"

namespace {

using namespace stacktap::report;
using namespace stacktap::report::testing;

Profile profile_for(const std::vector<std::string>& arguments) {
  const std::string& kind = arguments.at(0);
  if (kind == "typical") return two_events_profile();
  if (kind == "odd") return odd_names_profile();
  if (kind == "lines") return lines_profile(arguments.at(1));
  if (kind == "large") return large_profile(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)));
  throw std::invalid_argument("there is no profile '" + kind + "'");
}

}  // namespace

int main(int argc, char** argv) { render(profile_for({argv + 1, argv + argc}), {.output = "recording"}, std::cout); }
