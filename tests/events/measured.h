// Profiles one of the programs of known split, in each way of starting a profile, as an unprivileged user.
#pragma once

#include <catch2/catch.hpp>
#include <fstream>
#include <sstream>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {

enum class WayIn : std::uint8_t { launched, preloaded, attached };

inline auto every_way_in() { return Catch::Generators::values({WayIn::launched, WayIn::preloaded, WayIn::attached}); }

struct Settings {
  Arguments options;  ///< `name=value` or `name`, as in STACKTAP.
  WayIn way = WayIn::launched;
  std::string preload;
  User user = User::unprivileged;
  int status = 0;
};

class Measured {
 public:
  Measured(const Arguments& command, const Settings& settings) {
    Launch launch{.directory = scratch_.path(), .user = settings.user};
    Arguments flags{"--file=" + recording()};
    std::string variable = "STACKTAP=file=" + recording();
    for (const std::string& option : settings.options) flags.push_back("--" + option), variable += "," + option;
    const Arguments with_preload = Arguments{"env", "LD_PRELOAD=" + settings.preload} + command;

    Outcome outcome;
    if (settings.way == WayIn::launched) {
      outcome = stacktap(
          Arguments{"run"} + flags + Arguments{"--"} + (settings.preload.empty() ? command : with_preload), launch);
    } else if (settings.way == WayIn::preloaded) {
      launch.environment = {variable, "LD_PRELOAD=" + agent() + " " + settings.preload};
      outcome = run(command, launch);
    } else {
      Process program(with_preload + Arguments{"wait"}, launch);
      program.wait_for_output("ready");
      const Outcome started = stacktap(Arguments{"start"} + flags + Arguments{program.id()}, launch);
      INFO(started.err);
      REQUIRE(started.status == 0);
      std::ofstream(scratch_ / "go").put('\n');
      outcome = program.wait();
      REQUIRE(eventually([&] { return std::filesystem::exists(recording()); }));
    }
    INFO(outcome.out << outcome.err);
    REQUIRE(outcome.status == settings.status);
    REQUIRE_THAT(outcome.err, !Catch::Contains("ld.so"));
    std::istringstream lines(outcome.out.substr(outcome.out.find('\n')));
    for (std::string name; lines >> name;) lines >> truth[name];
    REQUIRE(!truth.empty());
  }

  [[nodiscard]] Outcome report(const Arguments& options) const {
    return stacktap(Arguments{"report", recording()} + options);
  }
  [[nodiscard]] JsonReport json(const Arguments& options = {}) const {
    return JsonReport(report(options + Arguments{"-o", "json"}).out);
  }

  /// The largest difference, in points, between a function's share of the true sum and of the profile's.
  [[nodiscard]] double largest_error(const JsonReport& profile) const {
    double true_sum = 0;
    double seen_sum = 0;
    double largest = 0;
    for (const auto& [name, value] : truth) true_sum += value, seen_sum += profile.share(name);
    for (const auto& [name, value] : truth)
      largest = std::max(largest, 100 * std::abs(value / true_sum - profile.share(name) / seen_sum));
    return seen_sum > 0 ? largest : 100;
  }

  std::map<std::string, double> truth;  ///< What the program measured itself.

 private:
  [[nodiscard]] std::string recording() const { return scratch_ / "profile.stacktap"; }

  Scratch scratch_;
};

/// Asks the kernel, not the product. `where` is "user" or "kernel".
inline bool may_count(const std::string& where, User user = User::unprivileged) {
  return run({target("may_count"), where}, {.user = user}).status == 0;
}

inline Approx within(double share, double value) { return Approx(value).epsilon(share); }

inline double total_of(const JsonReport& report, const std::string& function) {
  return report.share(function) * report.total;
}

}  // namespace stacktap::test
