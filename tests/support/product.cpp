#include "tests/support/product.h"

#include <nlohmann/json.hpp>

namespace stacktap::test {
namespace {

namespace fs = std::filesystem;

const Scratch& installation() {
  static const Scratch copy;
  static const bool copied = [] {
    const char* other = std::getenv("STACKTAP_UNDER_TEST");
    const fs::path product = other != nullptr ? other : STACKTAP_BUILD_DIR;
    for (const fs::path& part : {product / "bin", product / "lib", fs::path(STACKTAP_BUILD_DIR) / "targets"}) {
      fs::copy(part, copy.path() / part.filename(), fs::copy_options::recursive);
    }
    for (const auto& entry : fs::recursive_directory_iterator(copy.path())) {
      fs::permissions(entry, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
    }
    return true;
  }();
  static_cast<void>(copied);
  return copy;
}

}  // namespace

std::string helper() { return installation() / "bin/stacktap"; }
std::string agent() { return installation() / "lib/libstacktap.so"; }
std::string target(const std::string& name) { return installation() / ("targets/" + name); }

JsonReport::JsonReport(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  json.at("event").get_to(event);
  json.at("unit").get_to(unit);
  json.at("samples").get_to(samples);
  json.at("total").get_to(total);
  json.at("lost").get_to(lost);
  json.at("rooted_share").get_to(rooted_share);
  json.at("named_share").get_to(named_share);
  for (const auto& function : json.at("functions")) {
    Function& known = functions[function.at("name")];
    known.module = function.at("module");
    known.self += function.at("self").get<double>();
    known.total += function.at("total").get<double>();
  }
  for (const auto& note : json.at("notes")) notes += note.get<std::string>() + '\n';
}

double JsonReport::share(const std::string& function) const {
  const auto found = functions.find(function);
  return found == functions.end() ? 0 : found->second.total / total;
}

}  // namespace stacktap::test
