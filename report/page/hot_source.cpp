#include "report/page/hot_source.h"

#include <algorithm>
#include <numeric>

#include "report/source/branches.h"
#include "report/source/source_files.h"
#include "report/text/printable.h"

namespace stacktap::report::page {
namespace {

constexpr std::size_t kMostSites = 1000;
constexpr std::uint32_t kContextLines = 2;

/// The sites that have a line, by their share of any event. Self ranks far above total, which every caller shares.
std::vector<Index> hottest_sites(const PageData& data) {
  constexpr double kWorthOfTotal = 0.1;
  const SiteTree& tree = data.tree;
  std::vector<std::uint64_t> event_weights(data.events.size());
  for (const Row& row : data.rows) event_weights[row.event] += row.cost.weight;

  std::vector<double> heat(tree.sites.size());
  std::vector<double> totals(tree.nodes.size());
  for (const Row& row : data.rows) {
    const double self = share(row.cost.weight, event_weights[row.event]);
    heat[tree.nodes[row.node].site] += self;
    totals[row.node] += self;
  }
  for (std::size_t node = tree.nodes.size() - 1; node > 0; --node) {
    totals[tree.nodes[node].parent] += totals[node];
    heat[tree.nodes[node].site] += kWorthOfTotal * totals[node];
  }

  std::vector<Index> sites(tree.sites.size());
  std::iota(sites.begin(), sites.end(), 0);
  std::erase_if(sites, [&](Index site) { return tree.sites[site].file == kNone; });
  std::ranges::stable_sort(sites, std::greater(), [&](Index site) { return heat[site]; });
  sites.resize(std::min(sites.size(), kMostSites));
  return sites;
}

/// When the code of each file was built: the date of the newest module that has some. 0 if unknown.
std::vector<std::int64_t> build_dates(const Profile& profile) {
  std::vector<std::int64_t> dates(profile.files.size());
  for (const Location& location : profile.locations) {
    for (const SourceLine& line : location.lines) {
      if (line.file == kNone || location.module == kNone) continue;
      dates[line.file] = std::max(dates[line.file], profile.modules[location.module].modified);
    }
  }
  return dates;
}

/// Returns the places of those that ran most, which are all that it adds.
std::vector<Site> add_branches(const Profile& profile, std::vector<File>& files) {
  const std::vector<Branch> branches = count_branches(profile);
  if (branches.empty()) return {};
  const FunctionNames names(profile, {});
  std::vector<Site> sites;
  for (const Branch& branch : branches) {
    const SourceLine line = line_of(profile.locations[branch.location], 0);
    if (line.file == kNone || line.number == 0 || sites.size() == kMostSites) continue;
    files[line.file].branches.emplace(line.number, describe_branch(profile, names, branch));
    sites.push_back({.file = line.file, .line = line.number});
  }
  return sites;
}

}  // namespace

std::vector<File> read_hot_source(const Profile& profile, const PageData& data, const SourceOptions& options) {
  std::vector<File> files;
  files.reserve(profile.files.size());
  for (const std::string& path : profile.files) files.push_back({.path = printable(path)});

  const auto built = build_dates(profile);
  SourceFiles sources(options, profile.run.target_user);
  std::vector<Site> sites = add_branches(profile, files);
  for (const Index index : hottest_sites(data)) sites.push_back(data.tree.sites[index]);
  for (const Site& site : sites) {
    const auto text = sources.find(profile.files[site.file]);
    if (!text || site.line > text->line_count()) continue;
    File& file = files[site.file];
    file.stale = built[site.file] != 0 && text->modified() > built[site.file];
    for (auto number = site.line - std::min(site.line, kContextLines); number <= site.line + kContextLines; ++number) {
      if (const auto line = text->line(number)) file.lines[number] = printable_code(*line);
    }
  }
  return files;
}

}  // namespace stacktap::report::page
