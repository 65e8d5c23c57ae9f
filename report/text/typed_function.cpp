#include "report/text/typed_function.h"

#include <algorithm>

#include "report/model/profile.h"
#include "report/text/demangle.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {

std::string last_word_of(std::string_view name) {
  const std::string plain = template_name(name);
  if (contains(plain, "operator")) return "";
  return {std::find_if_not(plain.rbegin(), plain.rend(), is_word_byte).base(), plain.end()};
}

TypedFunction::TypedFunction(std::string_view text) {
  if (const auto mark = text.find('`'); mark != kNowhere) {
    module_ = text.substr(0, mark);
    text.remove_prefix(mark + 1);
  }
  if (const auto colon = text.find(':'); colon != kNowhere && !text.substr(colon).starts_with("::")) {
    file_ = text.substr(0, colon);
    text.remove_prefix(colon + 1);
  }
  function_ = demangle(text);
  compact_ = without_all(function_, " ");
  word_ = last_word_of(function_);
}

TypedFunction::Fit TypedFunction::fit(std::string_view name) const {
  if (compact_.empty() || !contains(name, word_)) return Fit::none;
  name = without_clone_suffix(name.substr(0, name.find(kSharesCode)));
  const std::string whole = brief_name(name, {.parameters = true, .template_arguments = true});
  Fit best = Fit::none;
  for (const std::string& form : {std::string(name), whole, whole.substr(0, whole.rfind(')') + 1),
                                  brief_name(name, {.template_arguments = true}), brief_name(name), plain_name(name)}) {
    const std::string compact = without_all(form, " ");
    if (compact == compact_) return Fit::whole;
    if (!compact.ends_with(compact_)) continue;
    if (contains(":./", std::string(1, compact[compact.size() - compact_.size() - 1]))) best = Fit::ending;
  }
  return best;
}

bool TypedFunction::allows_module(std::string_view path) const { return file_name(path).starts_with(module_); }

bool TypedFunction::allows_file(std::string_view path) const {
  return file_.empty() || file_name(path) == file_name(file_);
}

}  // namespace stacktap::report
