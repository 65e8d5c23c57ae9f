#include "report/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <stdexcept>

#include "report/text/layout.h"

namespace stacktap::report {

/// Each is defined in the file of its name, under views/ or formats/.
Writer write_overview, write_summary, write_flat, write_traces, write_tree, write_collapsed, write_breakdown,
    write_json, write_recording, write_heaviest, write_samples, write_source, write_activity, write_csv, write_html,
    write_svg, write_pprof, write_speedscope;

namespace {

/// The first is the default.
const std::vector<Output>& output_table() {
  static const std::vector<Output> table = {
      {"overview", OutputKind::view, write_overview, {".txt"}},
      {"summary", OutputKind::view, write_summary},
      {"flat", OutputKind::limited_view, write_flat},
      {"traces", OutputKind::limited_view, write_traces},
      {"tree", OutputKind::view, write_tree},
      {"collapsed", OutputKind::view, write_collapsed, {".collapsed", ".folded"}},
      {"breakdown", OutputKind::limited_view, write_breakdown},
      {"heaviest", OutputKind::view, write_heaviest},
      {"samples", OutputKind::view, write_samples},
      {"source", OutputKind::limited_view, write_source},
      {"activity", OutputKind::view, write_activity},
      {"csv", OutputKind::text_format, write_csv, {".csv"}},
      {"html", OutputKind::text_format, write_html, {".html", ".htm"}},
      {"svg", OutputKind::text_format, write_svg, {".svg"}},
      {"pprof", OutputKind::binary_format, write_pprof, {".pb.gz", ".pprof"}},
      {"speedscope", OutputKind::text_format, write_speedscope, {".speedscope.json", ".speedscope"}},
      {"json", OutputKind::text_format, write_json, {".json"}},
      {"recording", OutputKind::binary_format, write_recording, {".stacktap"}},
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
    throw std::invalid_argument(fmt::format("unknown output '{}': use {}", name, known_outputs()));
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

}  // namespace stacktap::report
