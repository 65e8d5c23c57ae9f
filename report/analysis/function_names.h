// Which functions of a Profile count as one, and what views call them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/model/option_groups.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// Whether the instances of a template count as one function, as they do where source lines are shown.
enum class Instances : std::uint8_t { apart, merged };

class FunctionNames {
 public:
  FunctionNames(const Profile& profile, const TreeOptions& options, Instances instances = Instances::apart);

  /// The first function that is the same as `function`. A name is one function in every build of its module, unless
  /// a build has several of that name; an offset means something in one build only.
  [[nodiscard]] Index first_of(Index function) const { return first_[function]; }

  /// As short as it can be without reading like another function's, unless the options ask for it whole. Any bytes.
  [[nodiscard]] const std::string& shown(Index function) const { return shown_[function]; }

 private:
  void merge_instances(const Profile& profile);

  std::vector<Index> first_;
  std::vector<std::string> shown_;
};

/// `parse.c:12`; only the file's name if the number is unknown, and empty if the file is.
[[nodiscard]] std::string brief_place(const Profile& profile, SourceLine line);

}  // namespace stacktap::report
