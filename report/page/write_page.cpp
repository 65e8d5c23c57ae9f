// Puts the data into the page: names as JSON and numbers as varints, each gzipped and in base64. So no name of the
// profile is ever parsed as markup or script.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ostream>
#include <protozero/varint.hpp>
#include <utility>

#include "report/page/markup.h"
#include "report/page/page_data.h"
#include "report/page/page_template.h"
#include "report/recording/gzip.h"
#include "report/text/layout.h"

namespace stacktap::report::page {
namespace {

using nlohmann::json;

constexpr std::size_t kTitleWidth = 200;
constexpr double kLargestFineAmount = 1e8;
constexpr double kFineResolution = 1024;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    std::uint32_t bits = 0;
    for (std::size_t byte = 0; byte < group.size(); ++byte) {
      bits |= std::uint32_t{static_cast<unsigned char>(group[byte])} << (16 - 8 * byte);
    }
    for (std::size_t digit = 0; digit < 4; ++digit) {
      text += digit <= group.size() ? kDigits[(bits >> (18 - 6 * digit)) & 0x3f] : '=';
    }
  }
  return text;
}

template <typename Items, typename Describe>
json list(const Items& items, Describe describe) {
  json result = json::array();
  for (const auto& item : items) result.push_back(describe(item));
  return result;
}

json describe_change(const Change& change) {
  return {{"before", change.before}, {"after", change.after}, {"noise", change.noise}};
}

json function_entry(const Function& function) {
  json entry = {{"name", function.name}, {"moduleIndex", function.module}, {"named", function.named}};
  if (function.marker) entry["marker"] = true;
  if (function.own) entry["own"] = true;
  if (function.shown != function.name) entry["shown"] = function.shown;
  if (function.brief != function.shown) entry["brief"] = function.brief;
  if (function.narrow != std::vector{function.shown}) entry["narrow"] = function.narrow;
  if (const auto& change = function.change) {
    entry["change"] = {{"self", describe_change(change->self)},
                       {"total", describe_change(change->total)},
                       {"changed", change->changed}};
  }
  return entry;
}

json growth_entry(const GrowthChart& chart) {
  const auto series_entry = [](const GrowthChart::Series& series) -> json {
    return {{"name", series.name},   {"brief", series.brief},          {"trend", series.trend},
            {"grows", series.grows}, {"medianAge", series.median_age}, {"levels", series.levels}};
  };
  return {{"duration", chart.duration},
          {"live", chart.live},
          {"resident", chart.resident},
          {"series", list(chart.series, series_entry)}};
}

json event_entry(const Event& event) {
  return {{"name", event.name},
          {"unit", event.unit},
          {"summary", event.summary},
          {"health", event.health},
          {"remarks", event.remarks},
          {"labelSubject", event.label_subject},
          {"exact", event.exact},
          {"counted", event.counted},
          {"findings", event.findings},
          {"timed", event.timed},
          {"growth", event.growth ? growth_entry(*event.growth) : json()}};
}

json describe_file(const File& file) {
  return {{"path", file.path}, {"lines", file.lines}, {"branches", file.branches}, {"stale", file.stale}};
}

json describe(const PageData& data, const Opening& opening) {
  const TreeOptions& options = opening.tree;
  const Timeline& timeline = data.timeline;
  return {
      {"title", data.title},
      {"comparison", !data.changes.empty()},
      {"reversed", data.reversed},
      {"opening",
       {{"event", data.events[data.event].name},
        {"threads", options.threads},
        {"processes", options.processes},
        {"grouped", !data.groups.empty()},
        {"modules", options.modules},
        {"lines", options.lines},
        {"inverted", options.reverse},
        {"mine", opening.mine},
        {"sort", options.by_total ? "Total" : ""}}},
      {"modules", data.tree.modules},
      {"functions", list(data.tree.functions, function_entry)},
      {"events", list(data.events, event_entry)},
      {"threads", data.threads},
      {"processes", data.processes},
      {"labels", data.labels},
      {"groups", data.groups},
      {"files", list(data.files, describe_file)},
      {"span",
       {{"title", data.span.title},
        {"remarks", data.span.remarks},
        {"causesTitle", data.span.causes_title},
        {"causes", data.span.causes},
        {"bounds", data.span.bounds},
        {"counts", data.span.counts},
        {"estimated", data.span.estimated}}},
      {"timeline",
       {{"step", timeline.step},
        {"first", timeline.first},
        {"clock", timeline.clock},
        {"steps", timeline.steps},
        {"thinned", timeline.thinned}}},
  };
}

/// Tables are written a column at a time, which compresses best. Each column starts with its length.
std::string encode_columns(const PageData& data) {
  std::string bytes;
  const auto column = [&](const auto& items, auto value_of) {
    protozero::write_varint(std::back_inserter(bytes), items.size());
    for (const auto& item : items) protozero::write_varint(std::back_inserter(bytes), value_of(item));
  };
  const auto increase_of = [](auto member) {
    return [member, last = std::uint64_t{0}](const auto& item) mutable {
      const std::uint64_t value = item.*member;
      return value - std::exchange(last, value);
    };
  };
  const auto samples = [](const auto& item) { return item.cost.samples; };
  const auto weight = [](const auto& item) { return item.cost.weight; };

  // Where an index may be kNone, one is added, which makes that 0.
  column(data.tree.sites, [](const Site& site) { return site.function; });
  column(data.tree.sites, [](const Site& site) { return site.file + 1; });
  column(data.tree.sites, [](const Site& site) { return site.line; });
  column(data.tree.sites, [](const Site& site) { return site.inlined; });
  column(data.tree.nodes, [](const SiteTree::Node& node) { return node.site + 1; });
  column(data.tree.nodes, [index = Index{0}](const SiteTree::Node& node) mutable { return index++ - node.parent; });
  column(data.rows, increase_of(&Row::node));
  column(data.rows, [](const Row& row) { return row.event; });
  column(data.rows, [](const Row& row) { return row.thread; });
  column(data.rows, [](const Row& row) { return row.process; });
  column(data.rows, [](const Row& row) { return row.label; });
  column(data.rows, [](const Row& row) { return row.group; });
  column(data.rows, [](const Row& row) { return row.bin + 1; });
  column(data.rows, [](const Row& row) { return row.scaled_by + 1; });
  column(data.rows, samples);
  column(data.rows, weight);
  column(data.timeline.ticks, increase_of(&Tick::step));
  column(data.timeline.ticks, [](const Tick& tick) { return tick.row; });
  column(data.timeline.ticks, samples);
  column(data.timeline.ticks, weight);
  column(data.timeline.waits, increase_of(&Wait::start));
  column(data.timeline.waits, [](const Wait& wait) { return wait.length; });
  column(data.timeline.waits, [](const Wait& wait) { return wait.row; });

  // A diff's amounts may have fractions, so they are sent as multiples of a small part of the whole.
  const Change whole = data.changes.empty() ? Change() : data.changes.front().total;
  const double resolution = std::max(whole.before, whole.after) < kLargestFineAmount ? kFineResolution : 1;
  const auto scaled = [&](double amount) { return static_cast<std::uint64_t>(std::round(amount * resolution)); };
  column(data.changes, [&](const ChangeNode& node) { return scaled(node.self.before); });
  column(data.changes, [&](const ChangeNode& node) { return scaled(node.self.after); });
  column(data.changes, [&](const ChangeNode& node) { return scaled(node.self.noise); });
  column(data.changes, [&](const ChangeNode& node) { return scaled(node.total.noise); });
  column(std::array{1.0}, scaled);
  return bytes;
}

}  // namespace

void write_page(const PageData& data, const Opening& opening, std::ostream& out) {
  std::string_view rest = kPageTemplate;
  const auto fill = [&](std::string_view slot, const std::string& content) {
    const std::size_t position = rest.find(slot);
    out << rest.substr(0, position) << content;
    rest.remove_prefix(position + slot.size());
  };
  fill("{{title}}", escape_markup(clip_end(data.title, kTitleWidth)));
  fill("{{live}}", data.notice ? "true" : "false");
  fill("{{notice}}", escape_markup(data.notice.value_or("")));
  fill("{{plain text}}", escape_markup(data.plain_text));
  fill("{{names}}", data.events.empty() ? "" : base64(gzip(describe(data, opening).dump())));
  fill("{{numbers}}", base64(gzip(encode_columns(data))));
  out << rest;
}

}  // namespace stacktap::report::page
