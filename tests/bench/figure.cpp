#include "tests/bench/figure.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <utility>

namespace stacktap::bench {
namespace {

int missed = 0;

/// The target in words, and whether it is met.
std::pair<std::string, bool> judge(const Figure& figure) {
  const auto [kind, limit] = figure.target;
  const double ratio = figure.value / figure.peer.value;
  switch (kind) {
    case Target::Kind::at_most:
      return {fmt::format("<= {:g} {}", limit, figure.unit), figure.value <= limit};
    case Target::Kind::at_least:
      return {fmt::format(">= {:g} {}", limit, figure.unit), figure.value >= limit};
    case Target::Kind::times_peer:
      return {fmt::format("ratio <= {:g}", limit), ratio <= limit};
    case Target::Kind::percent_from_peer:
      return {fmt::format("within {:g} %", limit), std::abs(ratio - 1) * 100 <= limit};
    case Target::Kind::none:
      break;
  }
  return {"", true};
}

std::string amount(double value, const std::string& unit) {
  return fmt::format("{:.{}f} {}", value, value > 100 || value == std::round(value) ? 0 : 2, unit);
}

void print_row(std::string_view name, std::string_view value, std::string_view peer, std::string_view ratio,
               std::string_view target, std::string_view result) {
  fmt::print("| {:50} | {:>9} | {:23} | {:>5} | {:12} | {:6} |\n", name, value, peer, ratio, target, result);
  std::fflush(stdout);
}

}  // namespace

void print_heading() {
  print_row("Figure", "stacktap", "Peer", "Ratio", "Target", "Result");
  print_row("---", "--:", "---", "--:", "---", "---");
}

void print(const Figure& figure) {
  const auto [target, met] = judge(figure);
  const char* result = met ? "met" : "missed";
  const bool has_peer = !figure.peer.name.empty();
  print_row(figure.name, amount(figure.value, figure.unit),
            has_peer ? figure.peer.name + " " + amount(figure.peer.value, figure.unit) : "",
            has_peer ? fmt::format("{:.3f}", figure.value / figure.peer.value) : "", target,
            target.empty() ? "" : result);
  if (!met) ++missed;
}

int targets_missed() { return missed; }

}  // namespace stacktap::bench
