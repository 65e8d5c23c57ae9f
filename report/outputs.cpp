#include "report/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ostream>
#include <stdexcept>

#include "report/formats/formats.h"
#include "report/live_page.h"
#include "report/page/flame_graphs.h"
#include "report/recording/recording.h"
#include "report/text/layout.h"
#include "report/text/suggestion.h"
#include "report/views/views.h"

namespace stacktap::report {

namespace {

/// Calls `Write` with the parts of the options that it takes.
template <auto Write, auto... Parts>
void with(const Request& request, [[maybe_unused]] const ReportOptions& options, std::ostream& out) {
  Write(request, options.*Parts..., out);
}

constexpr auto kTree = &ReportOptions::tree;
constexpr auto kFilter = &ReportOptions::filter;
constexpr auto kTime = &ReportOptions::time;
constexpr auto kSources = &ReportOptions::sources;
constexpr auto kActivity = &ReportOptions::activity;

void write_recording(const Request& request, std::ostream& out) { out << encode_recording(request.profile); }

/// The first is the default.
const std::vector<Output>& output_table() {
  using enum OutputKind;
  static const std::vector<Output> table = {
      {"overview", view, with<write_overview, kTree, kTime>, {".txt"}},
      {"summary", view, with<write_summary>},
      {"flat", limited_view, with<write_flat, kTree>},
      {"traces", limited_view, with<write_traces, kTree>},
      {"tree", view, with<write_tree, kTree, kTime>},
      {"collapsed", view, with<write_collapsed, kTree, &ReportOptions::total>, {".collapsed", ".folded"}},
      {"breakdown", limited_view, with<write_breakdown, kTree>},
      {"growth", limited_view, with<write_growth, kTree>},
      {"heaviest", view, with<write_heaviest, kTree>},
      {"samples", view, with<write_samples, kTree, kTime, kSources, &ReportOptions::fields>},
      {"source", limited_view, with<write_source, kTree, kFilter, kSources>},
      {"spans", limited_view, with<write_spans, kTree, kTime>},
      {"activity", view, with<write_activity, kActivity, kFilter, kTime>},
      {"csv", text_format, with<write_csv, kActivity, kFilter, kTime>, {".csv"}},
      {"html", text_format, write_page, {".html", ".htm"}},
      {"svg", text_format, with<write_svg, kTree>, {".svg"}},
      {"pprof", binary_format, with<write_pprof, &ReportOptions::event>, {".pb.gz", ".pprof"}},
      {"speedscope", text_format, with<write_speedscope, kTree>, {".speedscope.json", ".speedscope"}},
      {"firefox", text_format, with<write_firefox, kTree>, {".firefox.json"}},
      {"brstack", text_format, with<write_brstack>, {".brstack"}},
      {"json", text_format, with<write_json, kTree>, {".json"}},
      {"recording", binary_format, with<write_recording>, {".stacktap"}},
  };
  return table;
}

bool stands_alone(const Output& output) {
  return output.kind == OutputKind::text_format || output.kind == OutputKind::binary_format;
}

std::string known_outputs() {
  std::vector<std::string> views;
  std::vector<std::string> formats;
  for (const Output& output : output_table()) {
    (stands_alone(output) ? formats : views)
        .push_back(fmt::format("{}{}", output.name, output.kind == OutputKind::limited_view ? "[=N]" : ""));
  }
  return fmt::format("a comma list of {}; or one of {}", join(views, ", "), join(formats, ", "));
}

const Output& output_for_file(const std::string& file) {
  const std::string extension = std::filesystem::path(file).extension();
  if (extension.empty()) return output_table().front();
  std::vector<std::string> known;
  for (const Output& output : output_table()) {
    if (std::ranges::any_of(output.extensions, [&](std::string_view ending) { return file.ends_with(ending); }))
      return output;
    known.insert(known.end(), output.extensions.begin(), output.extensions.end());
  }
  throw std::invalid_argument(fmt::format("unknown extension '{}' in '{}': use one of {}, or name the format with -o",
                                          extension, file, join(known, ", ")));
}

ChosenOutput parse_output(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('='));
  const auto output = std::ranges::find(output_table(), name, &Output::name);
  if (output == output_table().end()) {
    throw std::invalid_argument(
        fmt::format("unknown output '{}'.{} Use {}", name, did_you_mean(name, output_names()), known_outputs()));
  }
  ChosenOutput chosen{.output = &*output};
  if (name.size() == text.size()) return chosen;
  if (output->kind != OutputKind::limited_view) {
    throw std::invalid_argument(fmt::format("output '{0}' takes no value: write '{0}', not '{1}'", name, text));
  }
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + name.size() + 1, end, chosen.limit);
  if (parsed.ec != std::errc() || parsed.ptr != end || chosen.limit == 0) {
    throw std::invalid_argument(fmt::format("output '{}' needs a count of 1 or more, as in '{}=20'", text, name));
  }
  return chosen;
}

}  // namespace

std::vector<std::string_view> output_names() {
  std::vector<std::string_view> names;
  for (const Output& output : output_table()) names.push_back(output.name);
  return names;
}

std::vector<ChosenOutput> choose_outputs(const ReportOptions& options) {
  if (options.output.empty()) return {{.output = &output_for_file(options.file)}};
  const std::string_view list = options.output;
  std::vector<ChosenOutput> chosen;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    chosen.push_back(parse_output(list.substr(start, end - start)));
    if (stands_alone(*chosen.back().output) && end - start != list.size()) {
      throw std::invalid_argument(
          fmt::format("output '{}' is a whole file and cannot be listed with others: ask for it alone",
                      chosen.back().output->name));
    }
    start = end + 1;
  }
  return chosen;
}

bool asks_for(const ReportOptions& options, std::initializer_list<std::string_view> names) {
  const auto is_named = [&](const ChosenOutput& chosen) { return std::ranges::count(names, chosen.output->name) > 0; };
  return std::ranges::any_of(choose_outputs(options), is_named);
}

}  // namespace stacktap::report
