// `svg`: a flame graph without script, for tickets and documents. The root is on top, as in the page.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "report/analysis/call_tree.h"
#include "report/analysis/frame_filter.h"
#include "report/page/flame_graphs.h"
#include "report/page/markup.h"
#include "report/page/narrow_labels.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"

namespace stacktap::report {
namespace {

using page::escape_markup;

constexpr int kWidth = 1200;
constexpr int kMargin = 10;
constexpr int kGraphWidth = kWidth - 2 * kMargin;
constexpr int kGraphTop = 54;
constexpr int kRowHeight = 17;
constexpr int kTextPadding = 3;
constexpr double kCharacterWidth = 6.7;  // Of the usual monospace fonts at 11 px.
constexpr double kLeastWidth = 0.5;
constexpr Index kMostLevels = 256;

struct Box {
  Index node;
  double left;
  double width;
};

std::uint32_t hash_of(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;  // FNV-1a
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x01000193;
  return hash;
}

/// The label with the whole name in place of the short one.
std::string whole_label(const Frame& frame) {
  const std::string shown = printable(frame.shown_name);
  std::string label = frame.label;
  const std::size_t start = label.find(shown, label.starts_with(shown) ? 0 : label.find('`'));
  if (start == std::string::npos || frame.shown_name.starts_with(frame.name)) return label;
  return label.replace(start, shown.size(), printable(frame.name));
}

/// What a box with room for so many characters says. The line's number stays while any of the name does.
std::string fit(const Frame& frame, std::string_view terse, std::size_t room) {
  constexpr std::size_t kLeastKept = 2;
  if (frame.label.size() <= room) return frame.label;
  const std::string line = frame.line.number == 0 ? "" : fmt::format(":{}", frame.line.number);
  if (room <= kLeastKept + line.size()) return "";
  room -= line.size();
  const std::vector<std::string> labels = page::narrow_labels(terse);
  const auto fitting = std::ranges::find_if(labels, [&](const std::string& label) { return label.size() <= room; });
  if (fitting != labels.end()) return *fitting + line;
  // One character stands for the rest, where the text views take three.
  const std::string_view start = page::first_characters(labels.back(), room - 1);
  return start.find_first_not_of("_+0x") == std::string_view::npos ? "" : fmt::format("{}…{}", start, line);
}

class FlameGraph {
 public:
  FlameGraph(const Request& request, const TreeOptions& options)
      : request_(request),
        health_(assess(request.profile, request.event)),
        tree_(build_call_tree(request.profile, request.event, options)),
        terse_(terse_names(request.profile)) {
    lay_out();
    rank_modules();
  }

  void write(std::ostream& out) const {
    const std::vector<std::string> footer = footer_lines();
    const int footer_top = kGraphTop + static_cast<int>(levels_ + 2) * kRowHeight;
    const int height = footer_top + static_cast<int>(footer.size()) * kRowHeight;
    out << fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-size="11" )"
                       R"(font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" fill="#1c2024">
<rect width="{0}" height="{1}" fill="#fff"/>
)",
                       kWidth, height);
    out << fmt::format("<text x=\"{}\" y=\"24\" font-size=\"15\" font-weight=\"bold\">{}</text>\n", kMargin,
                       escape_markup(clip_end(page::title_of(request_.profile.run), 125)));
    write_line(measured_line(request_, health_) + (tree_.reversed ? "; callers are below" : ""), 43, out);
    if (tree_.total.weight > 0) write_box({kNone, kMargin, kGraphWidth}, out);
    for (const Box& box : boxes_) write_box(box, out);
    for (std::size_t line = 0; line < footer.size(); ++line) {
      write_line(footer[line], footer_top + static_cast<int>(line) * kRowHeight, out);
    }
    out << "</svg>\n";
  }

 private:
  static std::size_t characters_in(double width) {
    return static_cast<std::size_t>(std::max(width, 0.0) / kCharacterWidth);
  }

  void lay_out() {
    std::vector<double> next_left(kMostLevels + 1, kMargin);
    for (Index index = 0; index < tree_.nodes.size();) {
      const CallNode& node = tree_.nodes[index];
      const double width = kGraphWidth * share(node.total.weight, tree_.total.weight);
      if (width < kLeastWidth || node.depth == kMostLevels) {
        (width < kLeastWidth ? has_narrow_ : has_deep_) = true;
        index = node.end;
        continue;
      }
      boxes_.push_back({index++, next_left[node.depth], width});
      next_left[node.depth + 1] = next_left[node.depth];
      next_left[node.depth] += width;
      levels_ = std::max(levels_, node.depth + 1);
    }
  }

  [[nodiscard]] bool is_own(const Frame& frame) const {
    return frame.function != kNone && request_.profile.functions[frame.function].own;
  }

  void rank_modules() {
    std::map<std::string_view, double> areas;
    for (const Box& box : boxes_) {
      const Frame& frame = tree_.frames[tree_.nodes[box.node].frame];
      has_own_ = has_own_ || is_own(frame);
      if (!is_own(frame)) areas[frame.module] += box.width;
    }
    for (const auto& [module, area] : areas) modules_.push_back(module);
    std::ranges::stable_sort(modules_, std::greater(), [&](std::string_view module) { return areas[module]; });
  }

  /// Warm for own code, or else for the largest module, and a hue for each library. A function has one of three shades.
  [[nodiscard]] std::string_view color(Index frame_index) const {
    static constexpr std::array<std::array<std::string_view, 3>, 5> kPalette{{
        {"#f9b572", "#f8a668", "#fac57f"},
        {"#9cc7ef", "#8dbbec", "#abd3f1"},
        {"#a5d6a0", "#96ce98", "#b5dda9"},
        {"#cdb4ec", "#c1a8e8", "#d9c0ef"},
        {"#8fd6d0", "#80cecd", "#9fddd2"},
    }};
    static constexpr std::array<std::string_view, 3> kKernelShades{"#e3dc6e", "#d9d45f", "#ebe58a"};
    if (frame_index >= tree_.first_group_frame) return kGrey;
    const Frame& frame = tree_.frames[frame_index];
    if (frame.module.empty() && frame.name.starts_with('[')) return kGrey;
    if (frame.module == kKernelPath) return kKernelShades[hash_of(frame.name) % 3];
    const auto rank = static_cast<std::size_t>(std::ranges::find(modules_, frame.module) - modules_.begin());
    const bool is_warm = is_own(frame) || (!has_own_ && rank == 0);
    return kPalette[is_warm ? 0 : 1 + rank % (kPalette.size() - 1)][hash_of(frame.name) % 3];
  }

  void write_box(const Box& box, std::ostream& out) const {
    const CallNode* node = box.node == kNone ? nullptr : &tree_.nodes[box.node];
    const Frame all{.name = "all", .label = "all", .shown_name = "all"};
    const Frame& frame = node ? tree_.frames[node->frame] : all;
    const std::uint64_t weight = node ? node->total.weight : tree_.total.weight;
    const int top = kGraphTop + (node ? static_cast<int>(node->depth + 1) * kRowHeight : 0);
    out << fmt::format(R"(<g><title>{} ({}, {})</title><rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)",
                       escape_markup(whole_label(frame)), format_weight(request_, weight),
                       escape_markup(format_share(share(weight, tree_.total.weight))), box.left, top,
                       box.width > 2 ? box.width - 0.7 : box.width, kRowHeight - 1, node ? color(node->frame) : kGrey);
    if (const std::string text = fit(frame, printable(frame.function == kNone ? frame.name : terse_[frame.function]),
                                     characters_in(box.width - 2 * kTextPadding));
        !text.empty()) {
      out << fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", box.left + kTextPadding, top + 12,
                         escape_markup(text));
    }
    out << "</g>\n";
  }

  static void write_line(const std::string& text, int baseline, std::ostream& out) {
    out << fmt::format("<text x=\"{}\" y=\"{}\" fill=\"#555\">{}</text>\n", kMargin, baseline, escape_markup(text));
  }

  [[nodiscard]] std::vector<std::string> footer_lines() const {
    std::vector<std::string> sentences = hints(request_.profile, request_.event, health_);
    sentences.insert(sentences.begin(), health_line(request_, health_));
    if (std::string lock = only_lock_note(request_); !lock.empty()) sentences.push_back(std::move(lock));
    for (const std::string& note : request_.profile.run.notes) sentences.push_back(printable(note));
    if (has_narrow_)
      sentences.push_back(fmt::format("Frames under {:.2f}% are not drawn.", 100 * kLeastWidth / kGraphWidth));
    if (has_deep_) sentences.push_back(fmt::format("Only {} levels are drawn; -o html has them all.", kMostLevels));
    std::vector<std::string> lines;
    for (const std::string& sentence : sentences) {
      for (std::string& line : wrap("", sentence, characters_in(kGraphWidth))) lines.push_back(std::move(line));
    }
    return lines;
  }

  static constexpr std::string_view kGrey = "#d5d9de";

  const Request& request_;
  Health health_;
  CallTree tree_;
  std::vector<std::string> terse_;  ///< By function.
  std::vector<Box> boxes_;
  std::vector<std::string_view> modules_;  ///< By the area of their frames.
  Index levels_ = 0;
  bool has_own_ = false;
  bool has_narrow_ = false;
  bool has_deep_ = false;
};

}  // namespace

void write_svg(const Request& request, const TreeOptions& options, std::ostream& out) {
  FlameGraph(request, options).write(out);
}

}  // namespace stacktap::report
