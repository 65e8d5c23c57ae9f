// `source[=N]`: the hottest lines, then each hot function's source with the cost beside it.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <set>
#include <span>

#include "report/analysis/frame_filter.h"
#include "report/source/assembly.h"
#include "report/source/branches.h"
#include "report/source/line_costs.h"
#include "report/source/source_files.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kUsualFunctions = 10;
constexpr std::size_t kUsualFocusedFunctions = 50;
constexpr double kLeastUsualShare = 0.01;
constexpr std::size_t kHottestLines = 10;
constexpr std::size_t kHottestBranches = 10;
constexpr std::uint32_t kContextLines = 3;
constexpr std::uint32_t kMostLinesUncut = 40;
constexpr std::size_t kContextInstructions = 8;

class SourceView {
 public:
  SourceView(const Request& request, const TreeOptions& options, const FilterOptions& filter,
             const SourceOptions& sources, std::ostream& out)
      : request_(request),
        focus_(filter.focus),
        lists_instructions_(sources.assembly),
        profile_(request.profile),
        out_(out),
        names_(profile_, options, Instances::merged),
        by_total_(options.by_total),
        costs_(cost_by_line(profile_, request.event, names_)),
        sources_(sources, profile_.run.target_user),
        assembly_(profile_, costs_, sources),
        branches_(count_branches(profile_)) {
    for (Index index = 0; index < profile_.locations.size(); ++index) {
      if (costs_.locations[index].total.empty()) continue;
      locations_by_innermost_[names_.first_of(profile_.locations[index].functions.front())].push_back(index);
    }
  }

  void write() {
    if (costs_.whole.samples == 0) {
      out_ << no_samples_message(request_) << '\n';
      return;
    }
    const std::vector<Index> functions = candidates();
    if (functions.empty()) out_ << "No function of the profile has code to show.\n";
    write_hottest_lines({functions.begin(), functions.end()});
    write_hottest_branches({functions.begin(), functions.end()});
    const std::size_t shown = count_to_show(functions);
    for (const Index function : std::span(functions).first(shown)) write_function(function);
    if (shown == functions.size()) return;
    start_section();
    out_ << fmt::format("({}: see -o source=N, or --focus)\n", format_count(functions.size() - shown, "more function"));
  }

 private:
  using Instructions = std::vector<ListedInstruction>;

  /// What a function has in one file, by line number.
  struct FilePart {
    std::map<std::uint32_t, SelfAndTotal> costs;
    std::map<std::uint32_t, Instructions> instructions;
    std::map<std::uint32_t, std::map<std::uint64_t, const Branch*>> branches;  ///< And then by address.
  };

  [[nodiscard]] bool is_focused() const { return !focus_.empty(); }

  [[nodiscard]] const Cost& sorted_cost(Index function) const {
    return by_total_ ? costs_.functions[function].total : costs_.functions[function].self;
  }

  /// The functions that `--focus` picks and those inlined into them, or else all with self cost; hottest first.
  [[nodiscard]] std::vector<Index> candidates() const {
    const auto focus = is_focused() ? std::optional(FrameFilter(profile_, focus_, "--focus")) : std::nullopt;
    std::set<Index> picked;
    for (Index index = 0; index < profile_.locations.size(); ++index) {
      const Location& location = profile_.locations[index];
      bool inside_match = false;
      for (std::size_t frame = location.functions.size(); frame-- > 0 && !costs_.locations[index].total.empty();) {
        const Index function = names_.first_of(location.functions[frame]);
        inside_match |= focus && focus->matches(location, frame);
        const bool is_code = profile_.functions[function].marker == Marker::none;
        if (is_code && (focus ? inside_match : !sorted_cost(function).empty())) picked.insert(function);
      }
    }
    std::vector<Index> functions(picked.begin(), picked.end());
    std::ranges::stable_sort(functions, std::greater(), [&](Index function) {
      return std::pair(sorted_cost(function).weight, costs_.functions[function].total.weight);
    });
    return functions;
  }

  [[nodiscard]] std::size_t count_to_show(const std::vector<Index>& functions) const {
    if (request_.limit != SIZE_MAX) return std::min(request_.limit, functions.size());
    if (is_focused()) return std::min(kUsualFocusedFunctions, functions.size());
    const auto is_hot = [&](Index function) {
      return function == functions.front() ||
             share(sorted_cost(function).weight, costs_.whole.weight) >= kLeastUsualShare;
    };
    return std::min<std::size_t>(kUsualFunctions, std::ranges::count_if(functions, is_hot));
  }

  [[nodiscard]] std::string percent(const Cost& cost) const {
    return cost.empty() ? "" : format_share(share(cost.weight, costs_.whole.weight));
  }

  void row(std::string_view self, std::string_view total, std::string_view rest) {
    std::string line = fmt::format("{:>6} {:>6} {}", self, total, rest);
    line.erase(line.find_last_not_of(' ') + 1);
    out_ << line << '\n';
  }
  void row(const SelfAndTotal& cost, std::string_view rest) { row(percent(cost.self), percent(cost.total), rest); }

  void start_section() {
    if (std::exchange(has_written_, true)) out_ << '\n';
  }

  static std::string code_of(const SourceText* source, std::uint32_t number) {
    const auto line = source == nullptr ? std::nullopt : source->line(number);
    return line ? printable_code(*line) : "";
  }

  /// Of the stacks that hold `line`, in whatever function.
  [[nodiscard]] Cost total_of(SourceLine line) const {
    std::vector<bool> holds;
    for (const StackNode& node : profile_.run.stacks) {
      holds.push_back((node.parent != kNone && holds[node.parent]) ||
                      std::ranges::count(profile_.locations[node.location].lines, line) > 0);
    }
    Cost cost;
    for (const Total& total : profile_.run.totals) {
      if (total.event == request_.event && total.stack != kNone && holds[total.stack])
        cost += {total.samples, total.weight};
    }
    return cost;
  }

  /// A line is one row, however many functions have code on it.
  void write_hottest_lines(const std::set<Index>& functions) {
    std::map<SourceLine, std::pair<std::pair<Index, SourceLine>, SelfAndTotal>> by_line;
    for (const auto& [key, cost] : costs_.lines) {
      if (functions.contains(key.first) && key.second.number != 0 && key.second.file != kNone && !cost.self.empty())
        by_line.try_emplace(key.second, key, SelfAndTotal()).first->second.second.self += cost.self;
    }
    if (by_line.empty()) return;
    std::vector<std::pair<std::pair<Index, SourceLine>, SelfAndTotal>> lines;
    lines.reserve(by_line.size());
    for (const auto& [line, entry] : by_line) lines.push_back(entry);
    std::ranges::stable_sort(lines, std::greater(), [](const auto& line) { return line.second.self.weight; });
    lines.resize(std::min(lines.size(), kHottestLines));
    for (auto& [key, cost] : lines) cost.total = total_of(key.second);
    std::size_t width = 0;
    for (const auto& [key, cost] : lines) width = std::max(width, printable(brief_place(profile_, key.second)).size());

    start_section();
    out_ << "Hottest lines\n";
    row("self", "total", " line");
    for (const auto& [key, cost] : lines) {
      const std::string code = code_of(sources_.find(profile_.files[key.second.file]).get(), key.second.number);
      const auto indent = code.find_first_not_of(' ');
      row(cost,
          fmt::format(" {:<{}}  {}", printable(brief_place(profile_, key.second)), width,
                      indent == std::string::npos ? "in " + printable(names_.shown(key.first)) : code.substr(indent)));
    }
  }

  [[nodiscard]] Index function_of(const Branch& branch) const {
    return names_.first_of(profile_.locations[branch.location].functions.front());
  }

  /// A branch takes little time, so its function need not be among the hot ones, unless `--focus` chose those.
  void write_hottest_branches(const std::set<Index>& functions) {
    std::vector<std::pair<std::string, const Branch*>> rows;
    std::size_t width = 0;
    for (const Branch& branch : branches_) {
      if (rows.size() == kHottestBranches || (is_focused() && !functions.contains(function_of(branch)))) continue;
      const SourceLine line = line_of(profile_.locations[branch.location], 0);
      const std::string place = line.number == 0 ? "" : ' ' + printable(brief_place(profile_, line));
      rows.emplace_back(function_and_offset(profile_, names_, branch.location) + place, &branch);
      width = std::max(width, rows.back().first.size());
    }
    if (rows.empty()) return;
    start_section();
    out_ << "Branches that the traces ran most\n";
    for (const auto& [place, branch] : rows)
      out_ << fmt::format("  {:<{}}  {}\n", place, width, describe_branch(profile_, names_, *branch));
  }

  /// ` inlined into a, b`, for a function whose own code has cost only in others.
  [[nodiscard]] std::string describe_inlining(Index function) const {
    constexpr std::size_t kHostsListed = 3;
    std::set<Index> hosts;
    for (const Index index : locations_of(function)) {
      const auto& functions = profile_.locations[index].functions;
      if (functions.size() > 1) hosts.insert(names_.first_of(functions[1]));
    }
    std::vector<std::string> listed;
    for (const Index host : hosts) {
      if (listed.size() < kHostsListed) listed.push_back(printable(names_.shown(host)));
    }
    if (hosts.size() > listed.size()) listed.push_back(fmt::format("{} more", hosts.size() - listed.size()));
    return hosts.empty() ? "" : ", inlined into " + join(listed, ", ");
  }

  [[nodiscard]] std::vector<Index> locations_of(Index function) const {
    const auto found = locations_by_innermost_.find(function);
    return found == locations_by_innermost_.end() ? std::vector<Index>() : found->second;
  }

  void write_function(Index index) {
    const Function& function = profile_.functions[index];
    const auto& [self, total] = costs_.functions[index];
    const auto amount = [&](const Cost& cost) {
      return fmt::format("{} ({})", format_share(share(cost.weight, costs_.whole.weight)),
                         format_weight(request_, cost.weight));
    };
    start_section();
    out_ << fmt::format("{}{}{}: {} self, {} total{}\n", printable(names_.shown(index)),
                        function.module == kNone ? "" : " in ", printable(module_name(profile_, function.module)),
                        amount(self), amount(total), describe_inlining(index));

    std::map<Index, FilePart> parts;
    for (auto line = costs_.lines.lower_bound({index, {0, 0}});
         line != costs_.lines.end() && line->first.first == index; ++line) {
      parts[line->first.second.file].costs[line->first.second.number] = line->second;
    }
    for (const Branch& branch : branches_) {
      const Location& location = profile_.locations[branch.location];
      const auto part = function_of(branch) == index ? parts.find(line_of(location, 0).file) : parts.end();
      if (part != parts.end()) part->second.branches[line_of(location, 0).number][location.address] = &branch;
    }
    if (lists_instructions_) {
      if (!Disassembler::is_installed()) {
        out_ << "Instructions are not decoded, because Capstone cannot be loaded. Install libcapstone4.\n";
      } else if (!assembly_.has_binary(function.module)) {
        out_ << "Only sampled instructions are shown. For the rest, give the binary's folder with --debug-dir.\n";
      }
      for (ListedInstruction& listed : assembly_.list(locations_of(index))) {
        const auto part = parts.find(listed.line.file);
        if (part != parts.end()) part->second.instructions[listed.line.number].push_back(std::move(listed));
      }
    }
    for (auto& [file, part] : parts) write_part(function, file, part);
  }

  void write_part(const Function& function, Index file, FilePart& part) {
    const auto source = file == kNone ? nullptr : sources_.find(profile_.files[file]);
    if (file == kNone) {
      out_ << "No line information: build with -g, or give the debug file with --debug-dir.\n";
      if (part.instructions.empty()) return write_under_line(part, 0);
    } else if (!source) {
      out_ << printable(profile_.files[file]) << " was not found: see --source-dir and --source-map.\n";
    } else {
      out_ << printable(source->path()) << '\n';
      warn_if_changed(function, *source, part.costs.rbegin()->first);
    }

    row("self", "total", "  line");
    const std::uint32_t declared = function.declared.file == file ? function.declared.number : 0;
    std::uint32_t previous = 0;
    for (const std::uint32_t number : lines_to_show(part, source.get(), declared)) {
      if (source && previous != 0 && number != previous + 1) row("", "", fmt::format("{:>6}", kEllipsis));
      previous = number;
      const auto cost = part.costs.find(number);
      row(cost == part.costs.end() ? SelfAndTotal() : cost->second,
          fmt::format("{:>6}  {}", number, code_of(source.get(), number)));
      write_under_line(part, number);
    }
    if (!part.costs.contains(0)) return;
    if (file != kNone) row(part.costs[0], "     -  (code that the compiler gave no line)");
    write_under_line(part, 0);
  }

  void write_under_line(FilePart& part, std::uint32_t number) {
    write_instructions(part.instructions[number]);
    for (const auto& [address, branch] : part.branches[number]) {
      row("", "", fmt::format("{:>16x}:  {}", address, describe_branch(profile_, names_, *branch)));
    }
  }

  void warn_if_changed(const Function& function, const SourceText& source, std::uint32_t last_line) {
    const std::int64_t built = function.module == kNone ? 0 : profile_.modules[function.module].modified;
    if (built != 0 && source.modified() > built) {
      out_ << fmt::format("Warning: this source is newer than {}, so its lines may not match.\n",
                          printable(module_name(profile_, function.module)));
    } else if (last_line > source.line_count()) {
      out_ << "Warning: this source has too few lines to be the one that was compiled.\n";
    }
  }

  /// A short function from its start; of a long one, its start and what surrounds the lines with cost.
  static std::set<std::uint32_t> lines_to_show(const FilePart& part, const SourceText* source, std::uint32_t declared) {
    std::set<std::uint32_t> lines;
    const auto add_source = [&](std::uint64_t first, std::uint64_t last) {
      for (auto number = first; source != nullptr && number <= last && number <= source->line_count(); ++number) {
        lines.insert(static_cast<std::uint32_t>(number));
      }
    };
    for (const auto& [number, cost] : part.costs) {
      if (number == 0) continue;
      lines.insert(number);
      const std::uint32_t top = declared != 0 && declared <= number ? declared : 1;
      add_source(number - std::min(number - top, kContextLines), std::uint64_t{number} + kContextLines);
    }
    for (const auto& [number, instructions] : part.instructions) {
      if (number != 0 && part.instructions.size() <= kMostLinesUncut) lines.insert(number);
    }
    for (const auto& [number, branches] : part.branches) {
      if (number != 0) lines.insert(number);
    }
    if (declared != 0 && !lines.empty()) {
      add_source(declared, *lines.rbegin() - declared <= kMostLinesUncut ? *lines.rbegin() : declared);
    }
    return lines;
  }

  /// Of a long run without cost, only the ends.
  void write_instructions(const Instructions& instructions) {
    const std::size_t count = instructions.size();
    std::vector<bool> shown(count, count <= 4 * kContextInstructions);
    for (std::size_t at = 0; at < count; ++at) {
      if (instructions[at].cost.total.empty()) continue;
      for (auto near = at - std::min(at, kContextInstructions); near < count && near <= at + kContextInstructions;
           ++near) {
        shown[near] = true;
      }
    }
    for (std::size_t at = 0; at < count; ++at) {
      const auto& [address, instruction, line, cost] = instructions[at];
      if (shown[at]) {
        row(cost, fmt::format("{:>16x}:  {:<23}  {}", address, to_hex(instruction.bytes, " "),
                              instruction.text.empty() ? "(not decoded)" : instruction.text));
      } else if (at == 0 || shown[at - 1]) {
        row("", "", fmt::format("{:>16}", kEllipsis));
      }
    }
  }

  const Request& request_;
  const std::string& focus_;
  bool lists_instructions_;
  const Profile& profile_;
  std::ostream& out_;
  FunctionNames names_;
  bool by_total_;
  LineCosts costs_;
  SourceFiles sources_;
  Assembly assembly_;
  std::vector<Branch> branches_;
  std::map<Index, std::vector<Index>> locations_by_innermost_;
  bool has_written_ = false;
};

}  // namespace

void write_source(const Request& request, const TreeOptions& options, const FilterOptions& filter,
                  const SourceOptions& sources, std::ostream& out) {
  SourceView(request, options, filter, sources, out).write();
}

}  // namespace stacktap::report
