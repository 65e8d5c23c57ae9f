// Prints what the browser tests open.
//   write_profile typical | mixed | odd | lines SOURCE | traced SOURCE | large STACKS SAMPLES: a recording
//   write_profile live MILLISECONDS NOTICE: the live page of the mixed profile, less so much of its start
//   write_profile waiting: the live page of a service that is down
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "report/live_page.h"
#include "tests/page/profiles.h"
#include "tests/report/profile_builder.h"

namespace {

using namespace stacktap::report;
using namespace stacktap::report::testing;

Profile profile_for(const std::vector<std::string>& arguments) {
  const std::string& kind = arguments.at(0);
  if (kind == "typical") return two_events_profile();
  if (kind == "mixed") return mixed_profile();
  if (kind == "odd") return odd_names_profile();
  if (kind == "lines") return lines_profile(arguments.at(1));
  if (kind == "traced") return traced_profile(arguments.at(1));
  if (kind == "large") return large_profile(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)));
  throw std::invalid_argument("there is no profile '" + kind + "'");
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "waiting") {
    write_waiting_page("waiting for <app> to start", std::cout);
  } else if (arguments.at(0) == "live") {
    Profile profile = mixed_profile();
    profile.run.command += ' ' + arguments.at(1);
    write_live_page(profile, {.time = {.from = arguments.at(1) + "ms"}}, arguments.at(2), std::cout);
  } else {
    render(profile_for(arguments), {.output = "recording"}, std::cout);
  }
}
