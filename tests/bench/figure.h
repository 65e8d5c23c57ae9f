// A measured figure, and its row in the benchmark's Markdown table.
#pragma once

#include <cstdint>
#include <string>

namespace stacktap::bench {

struct Target {
  enum class Kind : std::uint8_t { none, at_most, at_least, times_peer, percent_from_peer };
  Kind kind = Kind::none;
  double limit = 0;
};

constexpr Target at_most(double value) { return {Target::Kind::at_most, value}; }
constexpr Target at_least(double value) { return {Target::Kind::at_least, value}; }
constexpr Target times_peer(double ratio) { return {Target::Kind::times_peer, ratio}; }
constexpr Target percent_from_peer(double percent) { return {Target::Kind::percent_from_peer, percent}; }

struct Peer {
  std::string name;  ///< Empty if there is none.
  double value = 0;  ///< In the figure's unit.
};

struct Figure {
  std::string name;
  double value = 0;
  std::string unit;
  Peer peer;
  Target target;
};

void print_heading();
void print(const Figure& figure);

/// Of the figures printed so far.
[[nodiscard]] int targets_missed();

}  // namespace stacktap::bench
