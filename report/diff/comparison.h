// What changed between two profiles: all that the text, the JSON and the page of `diff` show.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/analysis/call_tree.h"

namespace stacktap::report {

/// One cost in both profiles, in the comparison's unit. `after` is already multiplied by the comparison's scale.
struct Change {
  double before = 0;
  double after = 0;
  double noise = 0;  ///< The largest difference that sampling alone explains.

  [[nodiscard]] double difference() const { return after - before; }
  [[nodiscard]] bool beyond_noise() const { return difference() > noise || -difference() > noise; }
};

struct FunctionChange {
  Index frame = kNone;
  Change self;
  Change total;  ///< A recursive function counts once per stack.
  /// Its self cost is beyond noise; or its total is, and no callee accounts for that.
  bool changed = false;

  /// The cost that `changed` speaks of.
  [[nodiscard]] const Change& telling() const { return changed && !self.beyond_noise() ? total : self; }
};

/// A node of the call tree that holds the stacks of both profiles.
struct ChangeNode {
  Index frame = kNone;
  Index parent = kNone;
  Index end = 0;    ///< The node's descendants are those after it and before this index.
  Index depth = 0;  ///< 0 for a root.
  Change self;      ///< Of the stacks that end here.
  Change total;
};

/// The percentiles of one span, in nanoseconds and never scaled.
struct SpanChange {
  std::string name;  ///< Any bytes.
  std::uint64_t calls_before = 0;
  std::uint64_t calls_after = 0;
  bool is_estimate = false;
  std::vector<std::pair<const char*, Change>> percentiles;  ///< Empty unless both profiles have times.
};

struct ComparedRun {
  std::string file;  ///< As the user named it. This and `command` are any bytes.
  std::string command;
  std::uint64_t duration = 0;  ///< Nanoseconds; 0 if unknown.
  std::uint64_t samples = 0;
};

struct Comparison {
  std::string event;  ///< Any bytes.
  std::string unit;   ///< `nanoseconds`, `bytes`, `millionths` or some count.
  ComparedRun before;
  ComparedRun after;
  double scale = 1;        ///< What the costs of `after` were multiplied by; 1 unless normalized.
  bool reversed = false;   ///< The sampled functions are the roots of `nodes`, and their callers are below them.
  Index group_levels = 0;  ///< How many levels at the top of `nodes` are processes, threads or label values.
  Change total;
  std::vector<Frame> frames;
  std::vector<FunctionChange> functions;  ///< The changed ones first; then by the size of the difference.
  std::vector<ChangeNode> nodes;          ///< In preorder; siblings by the sum of both totals, heaviest first.
  std::vector<SpanChange> spans;
  std::vector<std::string> notes;  ///< Sentences that the reader should see, in any bytes.
};

}  // namespace stacktap::report
