// What `-o samples` prints of each sample.
#pragma once

#include <string_view>

namespace stacktap::report {

struct SampleFields {
  bool time = false;
  bool comm = false;
  bool pid = false;
  bool tid = false;
  bool cpu = false;
  bool weight = false;
  bool event = false;
  bool ip = false;
  bool sym = false;
  bool dso = false;
  bool srcline = false;
  bool srccode = false;
  bool insn = false;
  bool stack = false;
  bool trace = false;
};

/// `list` is the value of `--fields`: the fields, or changes to the usual ones such as `+srcline,-stack`. Throws
/// std::invalid_argument.
[[nodiscard]] SampleFields parse_sample_fields(std::string_view list);

}  // namespace stacktap::report
