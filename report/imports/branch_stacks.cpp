// The text of `perf script --show-mmap-events -F ip,brstack`: mappings, and a line for each sample with its branches.
#include <fmt/core.h>

#include <map>
#include <unordered_map>

#include "report/imports/perf_lines.h"
#include "report/imports/readers.h"
#include "report/model/imported.h"
#include "report/model/traces.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostBranchesInStack = 1024;
constexpr std::string_view kSideBand = "PERF_RECORD_";

/// Removes an address from `text`, with the `(module)` that `-F dso` puts after it.
std::optional<std::uint64_t> take_address(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  const auto digits = static_cast<std::size_t>(std::ranges::find_if_not(text, is_hex_digit) - text.begin());
  const auto address = parse_number(text.substr(0, digits), 16);
  text.remove_prefix(digits);
  if (trim_start(text).starts_with('(') && contains(text, ")")) text.remove_prefix(text.find(')') + 1);
  return address;
}

struct BranchLine {
  std::optional<std::uint64_t> ip;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> branches;  ///< From and to, the latest first.
};

/// `IP 0xFROM/0xTO/P/-/-/0 ...`, perhaps after a pid. With a call chain, the addresses are on lines before it.
std::optional<BranchLine> parse_branch_line(std::string_view text) {
  BranchLine line;
  if (std::string_view rest = text; is_decimal(take_word(rest))) {
    const std::string_view after_id = rest;
    if (is_hex(take_word(rest))) text = after_id;
  }
  text = trim_start(text);
  if (!text.starts_with("0x") && !(line.ip = take_address(text))) return std::nullopt;
  if (line.ip && !text.empty() && !is_blank(text.front())) return std::nullopt;
  for (text = trim_start(text); !text.empty(); text = trim_start(text)) {
    const auto from = text.starts_with("0x") ? take_address(text) : std::nullopt;
    if (!from || !text.starts_with("/0x")) return std::nullopt;
    text.remove_prefix(1);
    const auto to = take_address(text);
    if (!to || !text.starts_with('/')) return std::nullopt;
    take_word(text);
    line.branches.emplace_back(*from, *to);
  }
  return line;
}

class BranchStackReader {
 public:
  explicit BranchStackReader(LineReader& lines) : lines_(lines), profile_(lines) {
    run_.events.push_back({"samples", "count", 0, kFromBranchStacks});
  }

  Profile read() && {
    while (const auto line = lines_.next()) read_line(*line);
    end_sample({});
    if (run_.traces.empty()) lines_.fail("the text ends without a branch: record with perf record -b");
    if (mappings_.empty())
      lines_.warn("it has no mapping lines, so its addresses get no names: add --show-mmap-events to perf script");
    Profile profile = std::move(profile_).finish();
    for (Module& module : profile.modules) {
      module.build_id = files_[module.path].build_id;
      module.code = files_[module.path].code;
    }
    profile.has_file_offsets = true;
    return profile;
  }

 private:
  struct Mapping {
    std::uint64_t size;
    std::uint64_t offset;
    std::string path;
  };

  void read_line(std::string_view text) {
    if (text.front() == '#') return;
    if (const std::size_t start = text.find(kSideBand); start != kNowhere) return read_mapping(text.substr(start));
    const auto line = parse_branch_line(text);
    if (!line) return lines_.skip("it is neither a mapping nor an address with branches");
    if (line->branches.size() > kMostBranchesInStack)
      lines_.fail(fmt::format("it has over {} branches, which is the limit", kMostBranchesInStack));
    const bool is_frame = text.front() == '\t' && line->branches.empty();
    if (line->ip && (!is_frame || lines_.follows_blank_line())) end_sample({});
    if (line->ip) chain_.push_back(*line->ip);
    profile_.check_depth(chain_.size());
    if (!is_frame) end_sample(*line);
  }

  /// `PERF_RECORD_MMAP2 7/7: [0x400000(0x1000) @ 0 <BUILD ID>]: r-xp PATH`, or with a device and inode for the id.
  void read_mapping(std::string_view text) {
    if (!text.starts_with("PERF_RECORD_MMAP")) return;
    const auto number_after = [&](std::string_view mark) {
      std::string_view rest = text.substr(std::min(text.find(mark), text.size() - mark.size()) + mark.size());
      return take_address(rest);
    };
    const auto start = number_after("[");
    const auto size = number_after("(");
    const auto offset = number_after("@ ");
    const std::size_t end = text.find("]: ");
    if (!start || !size || !offset || end == kNowhere) return lines_.skip("it is a mapping that cannot be read");
    std::string_view rest = text.substr(end + 2);
    if (!contains(take_word(rest), "x") || *size == 0) return;
    const std::string path(trim(rest));
    Module& file = files_[path];
    if (const std::size_t id = text.find('<'); id < end) file.build_id = text.substr(id + 1, text.find('>') - id - 1);
    if (!is_hex(file.build_id)) file.build_id.clear();
    if (std::ranges::count(file.code, *offset, &CodeSegment::offset) == 0)
      file.code.push_back({*offset, *offset, *size});
    mappings_.erase(mappings_.lower_bound(*start), mappings_.lower_bound(*start + std::min(*size, ~*start)));
    mappings_[*start] = {*size, *offset, path};
    if (!by_address_.empty()) by_address_ = {};
  }

  Index location_at(std::uint64_t address) {
    const auto [entry, is_new] = by_address_.try_emplace(address);
    if (!is_new) return entry->second;
    FrameText frame{.address = address, .unnamed = true};
    if (auto after = mappings_.upper_bound(address); after != mappings_.begin()) {
      const auto& [start, mapping] = *--after;
      if (address - start < mapping.size) frame.module = mapping.path, frame.address += mapping.offset - start;
    }
    const std::string stand_in = stand_in_for(frame.module);
    frame.function = stand_in;
    const auto [known, is_unknown] = by_place_.try_emplace({std::string(frame.module), frame.address});
    if (is_unknown) known->second = profile_.add_location(frame);
    return entry->second = known->second;
  }

  Index stretch(std::uint64_t first, std::uint64_t last) {
    const Stretch ends{location_at(first), location_at(last)};
    const Index index = stretches_.intern(ends.front(), ends.back());
    if (index == run_.stretches.size()) run_.stretches.push_back(ends);
    return index;
  }

  /// What ran before the oldest branch is not known, and the sample may lie beyond a branch that was not kept.
  Index add_trace(const BranchLine& line) {
    Trace trace;
    std::uint64_t first = line.branches.back().first;
    for (auto branch = line.branches.rbegin(); branch != line.branches.rend(); ++branch)
      trace.push_back(stretch(std::exchange(first, branch->second), branch->first));
    // A precise sample of a branch has that branch's address, and nothing has run since.
    const std::uint64_t ip = chain_.front();
    trace.push_back(stretch(first, ip != line.branches.front().first && ip - first <= kMostStretchBytes ? ip : first));
    run_.traces.push_back(std::move(trace));
    return static_cast<Index>(run_.traces.size() - 1);
  }

  void end_sample(const BranchLine& line) {
    if (chain_.empty() && line.branches.empty()) return;
    if (chain_.empty()) chain_.push_back(line.branches.front().second);
    Total total{.samples = 1, .weight = 1, .trace = line.branches.empty() ? kNone : add_trace(line)};
    for (std::size_t frame = chain_.size(); frame-- > 0;)
      total.stack = profile_.add_node(total.stack, location_at(chain_[frame] - (frame == 0 ? 0 : 1)));
    profile_.add_total(total);
    chain_.clear();
  }

  LineReader& lines_;
  ProfileAssembler profile_;
  Run& run_ = profile_.run();
  std::map<std::uint64_t, Mapping> mappings_;  ///< By start. Of those at one address, in any process, the latest wins.
  std::map<std::string, Module> files_;
  std::unordered_map<std::uint64_t, Index> by_address_;
  std::map<std::pair<std::string, std::uint64_t>, Index> by_place_;
  StackInterner stretches_;           ///< Numbers the pairs of locations.
  std::vector<std::uint64_t> chain_;  ///< Leaf first.
};

}  // namespace

bool looks_like_branch_stack(std::string_view line) {
  const auto parsed = contains(line, "/0x") ? parse_branch_line(line) : std::nullopt;
  return parsed && !parsed->branches.empty();
}

Profile read_branch_stacks(LineReader& lines) { return BranchStackReader(lines).read(); }

}  // namespace stacktap::report
