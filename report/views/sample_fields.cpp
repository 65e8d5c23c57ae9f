#include "report/views/sample_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "core/options/plan.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

struct Field {
  std::string_view name;
  bool SampleFields::*chosen;
  bool usual;
};

constexpr std::array kFields = {
    Field{"time", &SampleFields::time, true},        Field{"comm", &SampleFields::comm, true},
    Field{"pid", &SampleFields::pid, true},          Field{"tid", &SampleFields::tid, true},
    Field{"cpu", &SampleFields::cpu, true},          Field{"weight", &SampleFields::weight, true},
    Field{"event", &SampleFields::event, true},      Field{"ip", &SampleFields::ip, true},
    Field{"sym", &SampleFields::sym, true},          Field{"dso", &SampleFields::dso, true},
    Field{"srcline", &SampleFields::srcline, false}, Field{"srccode", &SampleFields::srccode, false},
    Field{"insn", &SampleFields::insn, false},       Field{"stack", &SampleFields::stack, true},
    Field{"trace", &SampleFields::trace, true},
};

bool has_sign(std::string_view item) { return item.starts_with('+') || item.starts_with('-'); }

const Field& field_named(std::string_view name) {
  const auto* field = std::ranges::find(kFields, name, &Field::name);
  if (field != kFields.end()) return *field;
  std::vector<std::string> known;
  known.reserve(kFields.size());
  for (const Field& other : kFields) known.emplace_back(other.name);
  throw std::invalid_argument(fmt::format("unknown field '{}': choose from {}", printable(name), join(known, ", ")));
}

}  // namespace

SampleFields parse_sample_fields(std::string_view list) {
  SampleFields fields;
  for (const Field& field : kFields) fields.*field.chosen = field.usual && (list.empty() || has_sign(list));
  while (!list.empty()) {
    const std::string_view item = take_item(list, ',');
    fields.*field_named(item.substr(has_sign(item) ? 1 : 0)).chosen = !item.starts_with('-');
  }
  if (fields.stack && !fields.ip && !fields.dso) fields.sym = true;
  return fields;
}

}  // namespace stacktap::report
