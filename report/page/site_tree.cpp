#include "report/page/site_tree.h"

#include "report/analysis/function_names.h"
#include "report/model/interned.h"
#include "report/model/stack_interner.h"
#include "report/text/printable.h"

namespace stacktap::report::page {
namespace {

class Builder {
 public:
  Builder(const Profile& profile, const ReportOptions& options)
      : profile_(profile),
        names_(profile, options),
        function_of_(profile.functions.size(), kNone),
        sites_of_location_(profile.locations.size()),
        path_of_stack_(profile.run.stacks.size(), kNone),
        root_(paths_.intern(kNone, kNone)) {}

  ProfileTree build() && {
    ProfileTree result;
    for (const Total& total : profile_.run.totals) result.node_of_total.push_back(add_stack(total.stack));
    const std::vector<Index> position = preorder();
    result.tree = {.functions = std::move(functions_), .sites = std::move(sites_).take()};
    result.tree.nodes.resize(position.size());
    for (Index path = root_ + 1; path < position.size(); ++path) {
      const auto [site, parent] = paths_.nodes()[path];
      result.tree.nodes[position[path]] = {site, position[parent]};
    }
    for (Index& node : result.node_of_total) node = position[node];
    return result;
  }

 private:
  Index add_function(Index any_index) {
    const Index index = names_.first_of(any_index);
    if (function_of_[index] != kNone) return function_of_[index];
    const report::Function& function = profile_.functions[index];
    functions_.push_back({.name = printable(function.name),
                          .brief = printable(names_.shown(index)),
                          .module = printable(module_name(profile_, function.module)),
                          .named = function.named,
                          .marker = function.marker != Marker::none});
    return function_of_[index] = static_cast<Index>(functions_.size() - 1);
  }

  /// For weight that has no stack.
  Index unknown_site() {
    if (unknown_site_ != kNone) return unknown_site_;
    functions_.push_back({.name = "[unknown]", .brief = "[unknown]", .marker = true});
    return unknown_site_ = add_site({static_cast<Index>(functions_.size() - 1)});
  }

  Index add_site(const Site& site) { return sites_.intern({site.function, site.file, site.line, site.inlined}, site); }

  /// Outermost first.
  const std::vector<Index>& sites_of(Index index) {
    std::vector<Index>& sites = sites_of_location_[index];
    if (!sites.empty()) return sites;
    const Location& location = profile_.locations[index];
    for (std::size_t level = location.functions.size(); level-- > 0;) {
      SourceLine line = location.lines.empty() ? SourceLine() : location.lines[level];
      if (line.file == kNone || line.number == 0) line = {};
      sites.push_back(add_site({add_function(location.functions[level]), line.file, line.number, !sites.empty()}));
    }
    return sites;
  }

  Index add_stack(Index stack) {
    if (stack == kNone) return paths_.intern(root_, unknown_site());
    const auto& stacks = profile_.run.stacks;
    for (; stack != kNone && path_of_stack_[stack] == kNone; stack = stacks[stack].parent) pending_.push_back(stack);
    Index path = stack == kNone ? root_ : path_of_stack_[stack];
    for (; !pending_.empty(); pending_.pop_back()) {
      for (const Index site : sites_of(stacks[pending_.back()].location)) path = paths_.intern(path, site);
      path_of_stack_[pending_.back()] = path;
    }
    return path;
  }

  /// Where each path goes.
  [[nodiscard]] std::vector<Index> preorder() const {
    const auto& paths = paths_.nodes();
    std::vector<Index> sizes(paths.size(), 1);
    for (std::size_t path = paths.size() - 1; path > root_; --path) sizes[paths[path].parent] += sizes[path];
    std::vector<Index> position(paths.size(), 0);
    std::vector<Index> next_child(paths.size(), 1);
    for (Index path = root_ + 1; path < paths.size(); ++path) {
      position[path] = next_child[paths[path].parent];
      next_child[paths[path].parent] += sizes[path];
      next_child[path] = position[path] + 1;
    }
    return position;
  }

  const Profile& profile_;
  FunctionNames names_;
  std::vector<Function> functions_;
  Interned<Site, Index, Index, std::uint32_t, bool> sites_;
  StackInterner paths_;  ///< A node's "location" is its site.
  std::vector<Index> function_of_;
  std::vector<std::vector<Index>> sites_of_location_;
  std::vector<Index> path_of_stack_;
  std::vector<Index> pending_;
  Index root_;
  Index unknown_site_ = kNone;
};

}  // namespace

ProfileTree build_site_tree(const Profile& profile, const ReportOptions& options) {
  return Builder(profile, options).build();
}

}  // namespace stacktap::report::page
