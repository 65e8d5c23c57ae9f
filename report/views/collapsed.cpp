// `collapsed`: a line per stack, `root;caller;leaf VALUE`, as flame graph tools read.
#include <algorithm>
#include <ostream>
#include <utility>

#include "report/analysis/call_tree.h"
#include "report/model/imported.h"
#include "report/text/quantities.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

/// Deals out the profile's samples in proportion to weight. Raw counts would draw a false flame graph: samples differ
/// in weight, and `[unsampled]` has none. Rounding the running sum keeps the grand total exact and every subtree
/// within one sample of its true share.
class SampleDealer {
 public:
  explicit SampleDealer(const Cost& total) : total_(total) {}

  std::uint64_t deal(const Cost& stack) {
    if (total_.weight == 0) return stack.samples;
    weight_so_far_ += stack.weight;
    const auto due = static_cast<std::uint64_t>((weight_so_far_ * total_.samples + total_.weight / 2) / total_.weight);
    return due - std::exchange(dealt_, due);
  }

 private:
  Cost total_;
  __uint128_t weight_so_far_ = 0;
  std::uint64_t dealt_ = 0;
};

}  // namespace

void write_collapsed(const Request& request, const TreeOptions& options, bool in_event_unit, std::ostream& out) {
  CallTree tree = build_call_tree(request.profile, request.event, options, {.merge_equal_labels = true});
  for (Frame& frame : tree.frames) std::ranges::replace(frame.label, ';', ':');

  const Event& event = request.profile.run.events[request.event];
  for (Frame& frame : tree.frames) {
    if (frame.module == kKernelPath && !is_imported(event)) frame.label += "_[k]";
  }
  const bool gives_weights = in_event_unit || !counts_samples(event);
  SampleDealer dealer(tree.total);
  std::string path;
  std::vector<std::size_t> path_size_at_depth = {0};
  for (const CallNode& node : tree.nodes) {
    path_size_at_depth.resize(node.depth + 1);
    path.resize(path_size_at_depth.back());
    if (node.depth > 0) path += ';';
    path += tree.frames[node.frame].label;
    path_size_at_depth.push_back(path.size());
    if (node.self.empty()) continue;
    const std::uint64_t value = gives_weights ? node.self.weight : dealer.deal(node.self);
    if (value == 0) continue;
    if (gives_weights && has_fractions(event)) {
      out << path << ' ' << value / kMillion << format_fraction(value) << '\n';
    } else {
      out << path << ' ' << value << '\n';
    }
  }
}

}  // namespace stacktap::report
