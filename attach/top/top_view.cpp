#include "attach/top/top_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/analysis/health.h"
#include "report/report.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"
#include "report/views/overview/tables.h"
#include "report/views/phrases.h"
#include "report/views/spans/span_lines.h"

namespace stacktap {

using namespace report;
using Style = ScreenLine::Style;

TopView::Content::Content(Profile whole, const ReportOptions& options, std::size_t width) : profile(std::move(whole)) {
  constexpr std::size_t kOwnRows = 5;
  constexpr std::size_t kLeastWidth = 40;
  std::vector<SpanSummary> summaries;
  event = narrow(profile, options, &summaries);
  if (!summaries.empty()) spans = span_lines(summaries.front(), {.bins = 0, .causes = 3}, std::max(width, kLeastWidth));
  const Request request{profile, event};
  TreeOptions upright = options.tree;
  upright.reverse = false;
  overview::Material material{request, upright, assess(profile, event), build_call_tree(profile, event, upright),
                              std::max(width, kLeastWidth)};
  heading = measured_line(request, material.health);
  if (material.health.total.samples != 0) {
    health = health_line(request, material.health);
    own_table = overview::own_table(material, kOwnRows);
  }
  tree = std::move(material.tree);
}

void TopView::set_content(Content content) {
  shown_ = std::move(content);
  fill_rows();
}

TopView::Name TopView::name_of(Index frame) const {
  return {shown_.tree.frames[frame].label, shown_.tree.frames[frame].module};
}

// A recursive function is charged to its outermost caller, so the shares add up to its total.
std::vector<FunctionCost> TopView::callers_of(const Name& callee) const {
  std::map<Index, FunctionCost> by_frame;
  for (Index index = 0; index < shown_.tree.nodes.size();) {
    const CallNode& node = shown_.tree.nodes[index];
    const bool matches =
        shown_.tree.frames[node.frame].label == callee.first && shown_.tree.frames[node.frame].module == callee.second;
    index = matches ? node.end : index + 1;
    if (!matches || node.parent == kNone) continue;
    FunctionCost& cost = by_frame[shown_.tree.nodes[node.parent].frame];
    cost.frame = shown_.tree.nodes[node.parent].frame;
    cost.self += node.self;
    cost.total += node.total;
  }
  std::vector<FunctionCost> callers(by_frame.size());
  std::ranges::transform(by_frame, callers.begin(), [](const auto& entry) { return entry.second; });
  return callers;
}

void TopView::fill_rows() {
  rows_ = opened_.empty() ? shown_.tree.functions() : callers_of(opened_.back());
  std::ranges::stable_sort(rows_, [this](const FunctionCost& a, const FunctionCost& b) {
    if (order_ == Order::name) return shown_.tree.frames[a.frame].label < shown_.tree.frames[b.frame].label;
    if (order_ == Order::self && a.self.weight != b.self.weight) return a.self.weight > b.self.weight;
    return a.total.weight > b.total.weight;
  });
  const auto found = std::ranges::find_if(rows_, [this](const auto& row) { return name_of(row.frame) == selected_; });
  row_ = found == rows_.end() ? 0 : static_cast<std::size_t>(found - rows_.begin());
}

void TopView::press(int key) {
  constexpr std::size_t kPage = 10;
  const std::size_t distance = key == kPageUp || key == kPageDown ? kPage : 1;
  if (key == 's') {
    order_ = static_cast<Order>((static_cast<int>(order_) + 1) % 3);
    selected_ = {};
  } else if (key == kBack && !opened_.empty()) {
    selected_ = opened_.back();
    opened_.pop_back();
  } else if (rows_.empty()) {
    return;
  } else if (key == kOpen) {
    opened_.push_back(name_of(rows_[row_].frame));
    selected_ = {};
  } else if (key == kUp || key == kPageUp) {
    selected_ = name_of(rows_[row_ - std::min(row_, distance)].frame);
  } else if (key == kDown || key == kPageDown) {
    selected_ = name_of(rows_[std::min(row_ + distance, rows_.size() - 1)].frame);
  }
  fill_rows();
}

void TopView::add_threads(std::vector<ScreenLine>& lines, std::size_t most) const {
  const Run& run = shown_.profile.run;
  std::vector<std::pair<std::uint64_t, Index>> threads(run.threads.size());
  for (const Total& total : run.totals) {
    if (total.event == shown_.event && total.thread != kNone)
      threads[total.thread] = {threads[total.thread].first + total.weight, total.thread};
  }
  std::erase_if(threads, [](const auto& thread) { return thread.first == 0; });
  std::ranges::sort(threads, std::greater());
  lines.push_back(
      {fmt::format("{:>7} {:>9} {:>8}  Thread ({} in all)", "Share", "Amount", "Id", threads.size()), Style::heading});
  threads.resize(std::min(threads.size(), most));
  for (const auto& [weight, index] : threads) {
    lines.push_back({fmt::format("{:>7} {:>9} {:>8}  {}", format_share(share(weight, shown_.tree.total.weight)),
                                 format_amount(weight, run.events[shown_.event].unit), run.threads[index].tid,
                                 printable(run.threads[index].name))});
  }
}

void TopView::add_functions(std::vector<ScreenLine>& lines, std::size_t width, std::size_t most) const {
  constexpr std::size_t kNumbers = 17;
  const std::size_t module_width = std::min<std::size_t>(width / 4, 24);
  const std::size_t name_width = std::max(width, kNumbers + module_width + 10) - kNumbers - module_width - 2;
  const auto line = [&](std::string_view self, std::string_view total, std::string_view name, std::string_view module) {
    return fmt::format("{:>7} {:>7}  {:<{}} {}", self, total, clip_middle(name, name_width), name_width,
                       clip_end(module, module_width));
  };
  const auto marked = [this](Order order, const std::string& title) { return order_ == order ? "*" + title : title; };
  const std::string subject =
      opened_.empty()
          ? "Function"
          : "Callers of " + short_name(opened_.back().first, name_width - std::min<std::size_t>(name_width - 1, 12));
  lines.push_back(
      {line(marked(Order::self, "Self"), marked(Order::total, "Total"), marked(Order::name, subject), "Module"),
       Style::heading});
  const std::size_t first = row_ - std::min(row_, most - 1);
  const auto rows = std::span(rows_).subspan(first, std::min(rows_.size() - first, most));
  std::vector<std::string> labels;
  for (const FunctionCost& row : rows) labels.push_back(shown_.tree.frames[row.frame].label);
  labels = short_names(labels, name_width);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const auto [frame, self, total] = rows[index];
    lines.push_back({line(format_share(share(self.weight, shown_.tree.total.weight)),
                          format_share(share(total.weight, shown_.tree.total.weight)), labels[index],
                          printable(shown_.tree.frames[frame].module)),
                     first + index == row_ ? Style::selected : Style::plain});
  }
}

std::vector<ScreenLine> TopView::lines(std::size_t width, std::size_t height) const {
  std::vector<ScreenLine> lines;
  if (shown_.event != kNone) {
    lines = {{shown_.heading}, {shown_.health}, {}};
    for (const std::string& line : shown_.spans) {
      if (!line.empty() && lines.size() < height / 2) lines.push_back({line});
    }
    if (!shown_.spans.empty()) lines.emplace_back();
    // The title and the columns' names are two of its lines.
    const std::size_t own_lines = std::min(shown_.own_table.size(), height / 4);
    for (std::size_t index = 0; own_lines > 2 && index < own_lines; ++index)
      lines.push_back({shown_.own_table[index], index < 2 ? Style::heading : Style::plain});
    if (own_lines > 2) lines.emplace_back();
    add_threads(lines, height / 6);
    lines.emplace_back();
    add_functions(lines, width, std::max(height, lines.size() + 2) - lines.size() - 1);
  }
  lines.resize(height);
  return lines;
}

}  // namespace stacktap
