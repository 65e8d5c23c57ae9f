#include "report/text/demangle.h"

#define HAVE_DECL_BASENAME 1  // Else libiberty declares one that clashes with glibc's.
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>

namespace stacktap::report {

std::string demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!is_mangled(symbol)) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> name(
      cplus_demangle(mangled.c_str(), DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI), &std::free);
  return name ? name.get() : mangled;
}

}  // namespace stacktap::report
